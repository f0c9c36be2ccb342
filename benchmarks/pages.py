"""Writing measured figures into the manual."""

import re
from pathlib import Path


def fill(page, name, text):
    """Replace what stands between `<!-- name -->` and the next `<!-- end -->`."""
    path = Path(__file__).parents[1] / "docs" / page
    pattern = re.compile(rf"(<!-- {name} -->).*?(<!-- end -->)", re.DOTALL)
    path.write_text(
        pattern.sub(lambda found: f"{found[1]}\n\n{text}\n\n{found[2]}", path.read_text("utf-8")),
        "utf-8",
    )
