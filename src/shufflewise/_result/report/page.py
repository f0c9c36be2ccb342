"""The report: one page that needs no network.

Its fixed wording is in the templates beside this file. Jinja escapes all that goes into them.
"""

import io
import platform
import warnings
from functools import partial
from importlib import metadata
from os import PathLike
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from shufflewise._result.importance import MOST_PRINTED, Importance
from shufflewise._result.report.answer import answer
from shufflewise._result.text import cells
from shufflewise._utils.notes import as_note
from shufflewise._utils.wording import printable
from shufflewise._utils.writing import replacing

LOADER = PackageLoader("shufflewise._result.report", ".")
TEMPLATES = Environment(loader=LOADER, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
TEMPLATES.filters.update(printable=printable, cells=cells)
MOST_PLOTTED = 20
"""So many features fit on a screen with legible names. The table has the rest."""
NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
"""matplotlib would write a date and web addresses into each plot."""


def write_page(result: Importance, path: str | PathLike[str] | None) -> str:
    """Return the page, and write it to `path` if there is one."""
    from shufflewise._result.report import plots  # A notebook's table needs no matplotlib.

    page = TEMPLATES.get_template("page.html").render(
        result=result,
        frame=result.to_frame(),
        answer=answer(result),
        plots=[kind for kind in plots.KINDS if not plots.lacks(result, kind)],
        wide_svg=partial(_svg, result, plots.WIDTH),
        narrow_svg=partial(_svg, result, plots.PHONE_WIDTH),
        notes=[as_note(note).finding for note in result.notes],
        setup=_setup(result),
    )
    if path is not None:
        with replacing(Path(path)) as draft:
            draft.write_text(page, encoding="utf-8")
    return page


def fragment(result: Importance) -> str:
    """Return the table and notes for a notebook, with no script or style of their own."""
    frame = result.to_frame()[:MOST_PRINTED]
    return TEMPLATES.get_template("notebook.html").render(result=result, frame=frame)


def _setup(result: Importance) -> dict[str, str]:
    """Return what a reader needs to reproduce the result. One from bare scores has no setup."""
    facts = {"rows scored": f"{result.n_rows:,}", "score": result.scoring, "engine": result.engine}
    libraries = ("shufflewise", "scikit-learn", "numpy")
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in libraries)
    setup = result.setup | facts if result.setup else {}
    return setup | {"versions": f"{versions}, Python {platform.python_version()}"}


def _svg(result: Importance, width: float, kind: str) -> str:
    """Return a plot as an element of the page, without the prologue of an SVG file.

    Text stays text, so that the browser's fonts show any script that matplotlib's lack. The salt
    makes the ids the same each time.
    """
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    from shufflewise._result.report.plots import height, plot

    file = io.StringIO()
    style = rc_context(
        {"svg.fonttype": "none", "svg.hashsalt": "shufflewise", "text.usetex": False}
    )
    with style, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((width, height(result, kind, MOST_PLOTTED)), layout="constrained")
        plot(result, kind, MOST_PLOTTED, figure.subplots())
        figure.savefig(file, format="svg", metadata=NO_METADATA)
    return file.getvalue()[file.getvalue().index("<svg") :]
