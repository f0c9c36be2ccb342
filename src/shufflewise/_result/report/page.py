"""The report: one page that needs no network.

Its fixed wording is in the templates beside this file. Jinja escapes all that goes into them.
The plots are imported only for a page, since a notebook's table needs no matplotlib.
"""

import platform
from collections.abc import Hashable, Sequence
from importlib import metadata
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from shufflewise._result.comparison import Comparison
from shufflewise._result.comparison_text import comparison_cells
from shufflewise._result.importance import Importance
from shufflewise._result.report.answer import answer, compared_answer
from shufflewise._result.shareable import MOST_PRINTED
from shufflewise._result.text import cells
from shufflewise._utils.notes import as_note
from shufflewise._utils.wording import printable, quoted
from shufflewise._utils.writing import replacing

LOADER = PackageLoader("shufflewise._result.report", ".")
TEMPLATES = Environment(loader=LOADER, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
TEMPLATES.filters.update(printable=printable, cells=cells)
MOST_PLOTTED = 20
"""So many features fit on a screen with legible names. The table has the rest."""
MOST_EFFECTS = 6
"""Two rows of panels on a desk, and three on a phone."""
TITLE = "Which features does the model use?"


class Compared(NamedTuple):
    """A comparison, as the templates take it."""

    heading: str
    n_results: int
    features: list[Hashable]
    columns: list[tuple[Hashable, list[str]]]
    notes: list[str]
    plot: object = None


def write_page(
    result: Importance | Comparison, path: str | PathLike[str] | None, title: str | None
) -> str:
    """Return the page, and write it to `path` if there is one."""
    if isinstance(result, Comparison):
        template, parts = "comparison.html", _comparison_parts(result)
    else:
        template, parts = "page.html", _result_parts(result)
    libraries = ("shufflewise", "scikit-learn", "numpy")
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in libraries)
    parts["setup"] |= {"versions": f"{versions}, Python {platform.python_version()}"}
    page = TEMPLATES.get_template(template).render(parts, title=printable(title or TITLE))
    if path is not None:
        with replacing(Path(path)) as draft:
            draft.write_text(page, encoding="utf-8")
    return page


def _result_parts(result: Importance) -> dict[str, Any]:
    from shufflewise._result.report import plots
    from shufflewise._result.report.drawing import Drawing, drawing

    def drawn(kind: str) -> Drawing:
        top = MOST_EFFECTS if kind == "effects" else MOST_PLOTTED
        return drawing(
            lambda figure: plots.plot(result, kind, top, figure.subplots()),
            lambda width: plots.height(result, kind, top, width),
        )

    notes = [as_note(note).finding for note in result.notes]
    return {
        "result": result,
        "frame": result.to_frame(),
        "answer": answer(result),
        "plots": {kind: drawn(kind) for kind in plots.KINDS if not plots.lacks(result, kind)},
        "compared": None if result.segments is None else _for_page(result.segments, notes),
        "notes": notes,
        "setup": _setup(result),
    }


def _comparison_parts(comparison: Comparison) -> dict[str, Any]:
    """What all the results' setups share is said once."""
    setups = {name: _setup(result) for name, result in comparison.items()}
    setup = {}
    for key in dict.fromkeys(key for each in setups.values() for key in each):
        values = {name: each[key] for name, each in setups.items() if key in each}
        if len(values) == len(setups) and len(set(values.values())) == 1:
            setup[key] = values.popitem()[1]
        else:
            setup[key] = "; ".join(
                f"{printable(quoted(name))}: {each}" for name, each in values.items()
            )
    sentences = compared_answer(comparison)
    return {"answer": sentences, "compared": _for_page(comparison, sentences), "setup": setup}


def _for_page(comparison: Comparison, already_said: Sequence[str]) -> Compared:
    from shufflewise._result.report.comparison_plot import comparison_height
    from shufflewise._result.report.drawing import drawing

    compared = _compared(comparison, None)
    findings = (as_note(note).finding for note in compared.notes)
    compared = compared._replace(notes=[each for each in findings if each not in already_said])
    if not comparison:
        return compared
    plot = drawing(
        lambda figure: comparison.plot(top=MOST_PLOTTED, ax=figure.subplots()),
        lambda _: comparison_height(comparison, MOST_PLOTTED),
    )
    return compared._replace(plot=plot)


def _compared(comparison: Comparison, most: int | None) -> Compared:
    notes: list[str] = [*comparison._all_notes()]
    features, columns = comparison_cells(comparison, most) if comparison else ([], [])
    return Compared(comparison.heading, len(comparison), features, columns, notes)


def fragment(shown: Importance | Comparison) -> str:
    """Return the tables and notes for a notebook, with no script or style of their own."""
    result, comparison = (None, shown) if isinstance(shown, Comparison) else (shown, shown.segments)
    return TEMPLATES.get_template("notebook.html").render(
        result=result,
        frame=None if result is None else result.to_frame().iloc[:MOST_PRINTED],
        compared=None if comparison is None else _compared(comparison, MOST_PRINTED),
    )


def _setup(result: Importance) -> dict[str, str]:
    """Return what a reader needs to reproduce the result. One from bare scores has no setup."""
    facts = {"rows scored": f"{result.n_rows:,}", "score": result.scoring, "engine": result.engine}
    return result.setup | facts if result.setup else {}
