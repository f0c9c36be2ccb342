"""Keeping the features whose shuffling hurts the score."""

# Pickles from release 0.1.0 look for these here.
from shufflewise._selection.selector import Names, SelectByShuffling

__all__ = ["Names", "SelectByShuffling"]
