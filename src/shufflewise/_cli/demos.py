"""The demos. Each writes its data to a file, and runs the command on that."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from sklearn.datasets import load_diabetes

from shufflewise._cli import say
from shufflewise._cli.request import Request
from shufflewise._cli.running import run_file
from shufflewise._utils.arguments import import_extra


def run_demo(name: str, json: bool, report: Path | None) -> None:
    options: dict[str, Any] = {"json": json, "report": report}
    if name == "stocks":
        frame = stock_panel()
        say(
            "Twenty large US stocks since 1990, from skfolio. Which features rank next month's "
            "returns?"
        )
        options |= {
            "target": "next_return",
            "period": "month",
            "asset": "ticker",
            "rank": True,
            "model": "linear",
        }
    else:
        frame = load_diabetes(as_frame=True, scaled=False).frame.rename(
            columns={"target": "progression"}
        )
        say("442 diabetes patients, from scikit-learn. What predicts the disease a year later?")
        options |= {"target": "progression"}
    with TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder, f"{name}.csv"), index=False)
        run_file(Request(path, **options), None)


def stock_panel() -> pd.DataFrame:
    """Return a row per month and stock, with features known at the end of that month."""
    daily = import_extra("skfolio.datasets", "stocks").load_sp500_dataset()
    prices = daily.groupby(daily.index.to_period("M")).last()
    returns = prices.pct_change()
    wide = {
        "momentum": prices.shift(1) / prices.shift(12) - 1,
        "last_return": returns,
        "volatility": returns.rolling(12).std(),
        "next_return": returns.shift(-1),
    }
    panel = pd.DataFrame({name: table.stack() for name, table in wide.items()}).dropna()
    return panel.rename_axis(["month", "ticker"]).reset_index()
