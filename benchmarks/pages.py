"""Writing measured figures into the manual and the README."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
HEADLINES = (
    "LightGBM, 300 trees of 31 leaves",
    "XGBoost, 300 trees of depth 6",
    "CatBoost, 300 trees",
    "Random forest, 100 full trees",
    "Ridge",
    "Logistic regression, ROC AUC",
)
"""The jobs of the table against scikit-learn that the README repeats."""


def between_markers(name):
    return re.compile(rf"(<!-- {name} -->)(.*?)(<!-- end -->)", re.DOTALL)


def fill(page, name, text):
    """Replace what stands between `<!-- name -->` and the next `<!-- end -->`."""
    path = DOCS / page
    filled = between_markers(name).sub(
        lambda found: f"{found[1]}\n\n{text}\n\n{found[3]}", path.read_text("utf-8")
    )
    path.write_text(filled, "utf-8")


def fill_readme():
    """Copy the headline speeds from the manual, so that the two agree after a partial run too."""
    page = (DOCS / "speed.md").read_text("utf-8")
    table = "".join(between_markers(name).search(page)[2] for name in ("sklearn", "kernels"))
    rows = re.findall(r"^\| (.+) \((.+)\) \| (.+) against (.+) \| (.+)× \|", table, re.MULTILINE)
    by_job = {row[0]: row for row in rows}
    lines = [
        "| Model | Held-out table | shufflewise | scikit-learn | Times faster |",
        "|---|---|--:|--:|--:|",
        *(f"| {' | '.join(by_job[job])} |" for job in HEADLINES),
    ]
    fill("../README.md", "speeds", "\n".join(lines))
