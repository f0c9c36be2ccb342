"""Tables with a date, a target and known ties, for the tests of the command's folds."""

import numpy as np
import pandas as pd
from scipy import signal


def table(rng, dates, effect, noise=1.0):
    a, b = rng.normal(size=(2, len(dates))).round(3)
    y = np.asarray(effect) + noise * (a + rng.normal(size=len(dates))) / np.sqrt(2)
    return pd.DataFrame({"date": np.asarray(dates), "a": a, "b": b, "y": y.round(4)})


def days(offsets, start="1950"):
    return pd.Timestamp(start) + pd.to_timedelta(offsets, unit="D")


def persistent(rng, n, memory):
    return signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=n))


def series(effect, gaps=0.0):
    def make(rng, n):
        steps = np.sort(rng.choice(int(n / (1 - gaps)), n, replace=False))
        return table(rng, days(steps, "2001"), effect(rng, n))

    return make


def events(effect, n_days):
    """Any number of rows a day."""

    def make(rng, n):
        day = rng.integers(0, n_days, n)
        return table(rng, days(day, "2015"), effect(rng, n_days)[day])

    return make


def births(effect, noise=0.3, years=60):
    def make(rng, n):
        day = rng.integers(0, 365 * years, n)
        return table(rng, days(day), effect(years - day / 365), noise)

    return make


def panel(rng, n, n_dates=30, horizon=1, dates=None):
    n_shops = n // n_dates
    shocks = rng.normal(size=(n_dates + horizon - 1, n_shops))
    shocks += rng.normal(size=(len(shocks), 1)) / 2
    sums = signal.convolve(shocks, np.ones((horizon, 1)), "valid")
    dates = pd.date_range("2010", periods=n_dates, freq="MS") if dates is None else dates
    frame = table(rng, dates.repeat(n_shops), sums.ravel(), 0.3)
    return frame.assign(shop=np.tile([f"s{i}" for i in range(n_shops)], n_dates))


def with_copies(rng, frame, share=0.2):
    return pd.concat([frame, frame.sample(frac=share, random_state=rng)], ignore_index=True)


def outliers(rng, n):
    return rng.standard_cauchy(n)


IN_TIME = {
    "random walk": series(lambda rng, n: rng.normal(size=n).cumsum()),
    "trend": series(lambda rng, n: np.linspace(0, 3, n)),
    "seasons": series(lambda rng, n: np.sin(np.arange(n) / 58) + (np.arange(n) % 7 > 4)),
    "autoregression": series(lambda rng, n: 1.5 * persistent(rng, n, 0.7)),
    "trend with gaps": series(lambda rng, n: np.linspace(0, 3, n), gaps=0.5),
    "heavy tails": series(lambda rng, n: 3 * persistent(rng, n, 0.9) + outliers(rng, n)),
    "daily shocks": events(lambda rng, n: rng.normal(size=n), 200),
    "weak shocks": events(lambda rng, n: 0.4 * rng.normal(size=n), 40),
    "sparse random walk": events(lambda rng, n: rng.normal(size=n).cumsum(), 8000),
    "seasonal sales": events(lambda rng, n: np.sin(np.arange(n) / 58), 1100),
    "few dates": events(lambda rng, n: np.arange(n) % 2 + rng.normal(size=n) / 5, 6),
    "panel": panel,
    "short panel": lambda rng, n: panel(rng, n, n_dates=3),
    "panel with holes": lambda rng, n: panel(rng, n).sample(frac=0.6, random_state=rng),
}
SHUFFLED = {
    "idle birth date": births(lambda age: 0 * age),
    "age": births(lambda age: age / 5),
    "age alone": births(lambda age: np.exp(age / 10), noise=0),
    "age in whole years": births(np.floor, noise=0.05, years=12),
    "prime of life": births(lambda age: -(((age - 35) / 10) ** 2), noise=0.1),
    "two turns": births(lambda age: 3 * np.sin(age / 9)),
    "pension": births(lambda age: 3.0 * (age > 45) + (age > 18)),
    "age with outliers": lambda rng, n: births(lambda age: age / 5 + outliers(rng, n))(rng, n),
    "copied people": lambda rng, n: with_copies(rng, births(lambda age: age / 20)(rng, n), 0.5),
    "sign-ups": events(lambda rng, n: np.log1p(np.arange(n)[::-1]), 700),
    "few cohorts": events(lambda rng, n: np.arange(n) ** 0.5, 6),
    "idle calendar": series(lambda rng, n: np.zeros(n)),
}
