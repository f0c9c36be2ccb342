"""From drops to standard errors, intervals and tests."""

# Pickles from release 0.1.0 look for this here.
from shufflewise._inference.errors import Errors

__all__ = ["Errors"]
