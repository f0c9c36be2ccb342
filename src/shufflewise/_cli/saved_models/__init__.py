"""Giving a saved model its columns as it knew them in training."""
