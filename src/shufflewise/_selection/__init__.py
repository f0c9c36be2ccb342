"""Keeping the features whose shuffling hurts the score.

Pickles from release 0.1.0 look for these classes here.
"""

from shufflewise._selection.selector import Names as Names
from shufflewise._selection.selector import SelectByShuffling as SelectByShuffling
