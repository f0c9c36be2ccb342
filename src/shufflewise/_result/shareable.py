"""The ways to show and keep a result, which `Importance` and `Comparison` have in common.

The modules that do the work need both classes, so they are imported on use.
"""

from os import PathLike
from typing import Any

MOST_PRINTED = 50
"""About a screenful of features."""


class Shareable:
    def to_html(
        self: Any, path: str | PathLike[str] | None = None, *, title: str | None = None
    ) -> str:
        """Return a report as one page that works offline, and write it to `path` if given."""
        from shufflewise._result.report.page import write_page

        return write_page(self, path, title)

    def save(self: Any, path: str | PathLike[str]) -> None:
        """Write all of it to a JSON file, which `load` reads."""
        from shufflewise._result.saving import save

        save(self, path)

    def _repr_html_(self: Any) -> str:
        from shufflewise._result.report.page import fragment

        return fragment(self)

    def __repr__(self: Any) -> str:
        return str(self.to_text(MOST_PRINTED))
