"""The demos. Each writes its data to a file, and runs the command on that."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from sklearn.datasets import load_diabetes

from shufflewise._cli import say
from shufflewise._cli.request import Request
from shufflewise._cli.running import run_file
from shufflewise._utils.arguments import import_extra


def run_demo(name: str, json: bool, report: Path | None) -> None:
    with TemporaryDirectory() as folder:
        path = Path(folder, f"{name}.csv")
        if name == "stocks":
            stock_panel().to_csv(path, index=False)
            data = "Twenty large US stocks since 1990, from skfolio"
            say(f"{data}. Which features rank next month's returns?")
            request = Request(
                path, "next_return", period="month", asset="ticker", rank=True, model="linear"
            )
        else:
            patients = load_diabetes(as_frame=True, scaled=False).frame
            patients.rename(columns={"target": "progression"}).to_csv(path, index=False)
            say("442 diabetes patients, from scikit-learn. What predicts the disease a year later?")
            request = Request(path, "progression")
        run_file(replace(request, json=json, report=report), None)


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
