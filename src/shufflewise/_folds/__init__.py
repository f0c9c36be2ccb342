"""Splitting rows into folds, and fitting a model on each without a leak."""
