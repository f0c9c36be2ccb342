"""The options that `run` and `select` share. This file must import nothing slow."""

# ruff: noqa: RUF009 - `_option` only makes a dataclass field.

from dataclasses import MISSING, dataclass, field
from pathlib import Path
from typing import Any, Literal

from shufflewise._utils.errors import BadInput

MAX_SEED = 2**32 - 1
"""The largest that scikit-learn takes."""


def flag_of(option: str) -> str:
    """Return an option as it is typed: "order_by" is --order-by."""
    return f"--{option.replace('_', '-')}"


def _option(help: str, metavar: str | None = None, default: Any = None, **limits: int) -> Any:
    """Return a field that holds the arguments of its `typer.Option`."""
    return field(default=default, metadata={"help": help, "metavar": metavar, **limits})


@dataclass(frozen=True)
class Request:
    """What the user asked for. Each field but the first is an option of the command."""

    file: Path
    target: str = _option("The column to predict.", "COL", default=MISSING)
    features: str | None = _option("The columns to use. Default: all but identifiers.", "A,B")
    drop: str | None = _option("Columns to leave out.", "A,B")
    model: str = _option(
        "boosting (default), forest, linear, or a fitted LightGBM, XGBoost, CatBoost or "
        "skops model.",
        "NAME|FILE",
        default="boosting",
    )
    task: Literal["regression", "classification"] | None = _option(
        "Default: judged from the target."
    )
    scoring: str | None = _option(
        "A scikit-learn score, ic, quantile_spread, ndcg or ndcg@K. Default: r2, ROC AUC, "
        "ndcg for a saved ranker, or ic for a panel.",
        "NAME",
    )
    repeats: str = _option("Shuffles of each feature, or exact. Default: 10.", "N", default="10")
    method: Literal["shuffle", "conditional", "refit"] = _option(
        "conditional swaps a feature only among rows that are otherwise alike. refit drops it and "
        "fits again.",
        default="shuffle",
    )
    seed: int = _option(
        "For the folds, the model and the shuffles. Default: 0.",
        "N",
        default=0,
        min=0,
        max=MAX_SEED,
    )
    cv: int | None = _option("The number of folds. Default: 5.", "N", min=2)
    order_by: str | None = _option("A time series: train on earlier rows by this column.", "COL")
    groups: str | None = _option(
        "Keep rows with the same label in one fold. They are the queries of ndcg.", "COL"
    )
    weight: str | None = _option("Weigh each row by this column, in the fit and the score.", "COL")
    together: list[str] | None = _option(
        "Shuffle columns as one. Repeat it, or say auto to group twins.", "NAME=A,B"
    )
    within: str | None = _option("Shuffle only among rows with the same label.", "COL")
    by: str | None = _option(
        "Also score the rows of each label by themselves. The target gives each class.", "COL"
    )
    period: str | None = _option(
        "A panel's date: walk forward, and shuffle and score by period.", "COL"
    )
    asset: str | None = _option("A panel's entity, such as the ticker.", "COL")
    horizon: int | None = _option("How many periods ahead the target reaches.", "N", min=1)
    rank: bool = _option("Turn a panel's numbers into ranks within each period.", default=False)
    min_train: int | None = _option("Periods before the first test. Default: a third.", "N", min=1)
    refit_every: int | None = _option(
        "Periods between refits. Default: about ten refits.", "N", min=1
    )
    decimal: Literal[".", ","] | None = _option("The file's decimal mark, if it is unclear.")
    dates: Literal["dmy", "mdy", "ymd"] | None = _option(
        "The order of day, month and year, if it is unclear."
    )
    encoding: str | None = _option(
        "That of a text file, if it is not UTF-8, UTF-16 or cp1252.", "NAME"
    )
    no_header: bool = _option("The first row is data: name columns 1, 2 and so on.", default=False)
    missing: list[str] | None = _option(
        "A code for missing, or COL=VALUE for one column. Repeatable.", "VALUE"
    )
    categorical: str | None = _option("Columns to read as categories, whatever they hold.", "A,B")
    sheet: str | None = _option("The sheet of a workbook, if several have the target.", "NAME")
    engine: Literal["auto", "trees", "linear", "sums", "plain"] = _option(
        "Insist on an engine.", default="auto"
    )
    allow_pickle: bool = _option(
        "Load a pickled --model. A pickle runs code, so only use your own.", default=False
    )
    scheduler: str | None = _option("Run on this Dask cluster.", "ADDRESS")
    json: bool = _option("Print JSON in place of the table.", default=False)
    report: Path | None = _option("Also write a page with plots.", "PAGE.html")

    def __post_init__(self) -> None:
        if not self.period and (flag := self._first_given("asset", "rank")):
            raise BadInput(f"{flag} needs --period.")
        in_time = self._first_given("horizon", "min_train", "refit_every")
        if in_time and not (self.period or self.order_by):
            raise BadInput(f"{in_time} needs --period or --order-by.")
        if self.period and self.order_by:
            raise BadInput("Give --period for a panel or --order-by for a time series, not both.")
        if self.groups and (self.period or self.order_by):
            raise BadInput("--groups does not go with folds in time order. Leave it out.")
        if self.cv and (self.min_train or self.refit_every):
            raise BadInput("Give --cv or --min-train and --refit-every, not both.")
        folding = self._first_given("cv", "order_by", "min_train", "refit_every")
        flag = "--method" if self.method == "refit" else folding
        if self.model_file and flag:
            raise BadInput(f"{flag} does not apply: a fitted --model is scored on the whole file.")

    def _first_given(self, *options: str) -> str | None:
        return next((flag_of(each) for each in options if getattr(self, each)), None)

    @property
    def model_file(self) -> Path | None:
        return None if self.model in ("boosting", "forest", "linear") else Path(self.model)

    @property
    def n_repeats(self) -> int | str:
        return int(self.repeats) if self.repeats.isdecimal() else self.repeats
