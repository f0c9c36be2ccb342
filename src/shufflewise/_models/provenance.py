"""Whether a model is wholly a library's own work, with no code of the user's inside."""

from shufflewise._models import LIBRARIES
from shufflewise._models.makers import works_row_by_row


def is_library_made(estimator: object) -> bool:
    """Return whether every object inside a model comes from a known library.

    Such a model predicts each row by itself. A user's may rank or centre within its input.
    """
    return works_row_by_row(estimator, (name for each in LIBRARIES for name in each.packages))
