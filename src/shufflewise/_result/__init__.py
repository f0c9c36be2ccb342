"""What the caller gets: `Importance`, its notes, its plots and its page.

Pickles from release 0.1.0 look for the class here.
"""

from shufflewise._result.importance import Importance as Importance
