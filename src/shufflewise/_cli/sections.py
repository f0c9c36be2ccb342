"""The help of a command, with its options in sections."""

from typing import Any

from typer.core import TyperCommand

SECTIONS = {
    "The file": (
        *("file", "target", "features", "drop", "categorical", "weight", "missing", "sheet"),
        *("no_header", "decimal", "dates", "encoding"),
    ),
    "The model": ("model", "task", "allow_pickle", "engine", "scheduler"),
    "Measuring": ("scoring", "method", "repeats", "together", "within", "by", "seed"),
    "Selecting": ("threshold", "max_features"),
    "Folds": ("cv", "groups", "order_by"),
    "Panels": ("period", "asset", "horizon", "rank", "min_train", "refit_every"),
    "Output": ("out", "report", "json", "help"),
}


class InSections(TyperCommand):
    """Typer has sections only with Rich, which is slow to import."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        records = {each.name: each.get_help_record(ctx) for each in self.get_params(ctx)}
        for title, names in SECTIONS.items():
            if own := [records[name] for name in names if name in records]:
                with formatter.section(title):
                    formatter.write_dl(own)
