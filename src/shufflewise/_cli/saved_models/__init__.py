"""Loading a saved model, and giving it its columns as it knew them in training."""
