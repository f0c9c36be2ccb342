"""What ties a table's rows together, so that shuffled folds would flatter a model."""
