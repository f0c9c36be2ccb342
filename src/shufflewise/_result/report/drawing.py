"""Plots as elements of the page."""

import io
import warnings
from collections.abc import Callable
from typing import NamedTuple

from matplotlib import rc_context
from matplotlib.figure import Figure

from shufflewise._result.report.plots import PHONE_WIDTH, WIDTH

NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
"""matplotlib would write a date and web addresses into each plot."""
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "shufflewise", "text.usetex": False}
"""Text stays text, so that the browser's fonts show any script that matplotlib's lack. The salt
makes the ids the same each time."""


class Drawing(NamedTuple):
    """One plot as SVG, for a desk and for a phone."""

    wide: str
    narrow: str


def drawing(draw: Callable[[Figure], object], height_at: Callable[[float], float]) -> Drawing:
    """`height_at` gives the inches that the plot needs at a width."""
    return Drawing(*(_svg(draw, (width, height_at(width))) for width in (WIDTH, PHONE_WIDTH)))


def _svg(draw: Callable[[Figure], object], size: tuple[float, float]) -> str:
    """Leave out the prologue of an SVG file."""
    file = io.StringIO()
    with rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(size, layout="constrained")
        draw(figure)
        figure.savefig(file, format="svg", metadata=NO_METADATA)
    return file.getvalue()[file.getvalue().index("<svg") :]
