"""Many prediction vectors in, scores out. Metrics know no model."""
