"""The report: one page that needs no network. Jinja escapes all that goes into it."""

import io
import platform
import warnings
from importlib import metadata
from os import PathLike
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from shufflewise._result.importance import MOST_PRINTED, Importance
from shufflewise._result.report.answer import answer
from shufflewise._result.text import cells
from shufflewise._utils.notes import as_note
from shufflewise._utils.wording import printable
from shufflewise._utils.writing import replacing

TEMPLATES = Environment(
    loader=PackageLoader("shufflewise._result.report", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
)
TOP = 20
PHONE_WIDTH = 3.9
CAPTIONS = {
    "importance": (
        "How far the score falls",
        "Dots are mean drops. A line that crosses zero may be noise.",
    ),
    "baseline": ("The score over time", "A steady climb is steady skill. A flat stretch is none."),
    "over_time": (
        "When each feature mattered",
        "A line climbs while the model gains by that feature.",
    ),
    "impurity": (
        "What the trees spent their splits on",
        "Impurity is measured on training rows. Where it is the longer bar, the model may be "
        "fitting noise.",
    ),
    "clusters": (
        "Twins",
        "Features that move together share the credit. 1 means that two rank rows alike.",
    ),
}
HEADINGS = {
    "importance": "Importance",
    "verdict": "Verdict",
    "ci_low": "95% low",
    "ci_high": "95% high",
    "q_value": "q",
    "spread": "Spread",
    "impurity": "Impurity",
}


def write_page(result: Importance, path: str | PathLike[str] | None) -> str:
    libraries = ("shufflewise", "scikit-learn", "numpy")
    versions = [f"{name} {metadata.version(name)}" for name in libraries]
    setup = {"rows scored": f"{result.n_rows:,}", "score": result.scoring, "engine": result.engine}
    page = TEMPLATES.get_template("page.html").render(
        answer=answer(result),
        figures=_figures(result),
        setup=result.setup
        | (setup if result.setup else {})
        | {"versions": ", ".join([*versions, f"Python {platform.python_version()}"])},
        notes=[printable(as_note(note).finding) for note in result.notes],
        **_table(result, None),
    )
    if path is not None:
        with replacing(Path(path)) as draft:
            draft.write_text(page, encoding="utf-8")
    return page


def fragment(result: Importance) -> str:
    """Return the table and notes for a notebook, with no script or style of their own."""
    notes = [printable(note) for note in result.notes]
    return TEMPLATES.get_template("notebook.html").render(
        notes=notes, **_table(result, MOST_PRINTED)
    )


def _table(result: Importance, most: int | None) -> dict[str, Any]:
    frame = result.to_frame()[:most]
    texts = cells(frame)
    labels = [label for label in HEADINGS if label in texts]
    columns = [zip(texts[label], frame[label], strict=True) for label in labels]
    return {
        "heading": result.heading,
        "headings": [HEADINGS[label] for label in labels],
        "rows": list(zip(map(printable, frame.index), zip(*columns, strict=True), strict=True)),
        "n_hidden": len(result.feature_names) - len(frame),
    }


def _figures(result: Importance) -> list[dict[str, str]]:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    from shufflewise._result.report import plots

    def svg(kind: str, width: float) -> str:
        figure = Figure((width, plots.height(result, kind, TOP)), layout="constrained")
        plots.plot(result, kind, TOP, figure.subplots())
        figure.savefig(
            text := io.StringIO(),
            format="svg",
            metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")),
        )
        return text.getvalue()[text.getvalue().index("<svg") :]

    # Text stays text, so the browser's fonts show any script that matplotlib's lack.
    with (
        rc_context({"svg.fonttype": "none", "svg.hashsalt": "shufflewise", "text.usetex": False}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        return [
            {
                "title": title,
                "caption": caption,
                "wide": svg(kind, plots.WIDTH),
                "narrow": svg(kind, PHONE_WIDTH),
            }
            for kind, (title, caption) in CAPTIONS.items()
            if not plots.lacks(result, kind)
        ]
