"""Are the intervals and tests honest? A seeded simulation; `make calibrate` runs it in full.

Give words, such as `Dask` or `"rare flags"`, to run only the cases with one of them in their name.
"""

import sys
import time
import warnings
from functools import partial

import awkward_designs as designs
import gap_designs
import numpy as np
import pandas as pd
import segment_designs
import stand_ins
from awkward_designs import REGRESSION, SEVERAL_CLASSES, TWO_CLASSES, Design, awkward
from calibration_families import FAMILIES, family
from joblib import Parallel, delayed
from ordinary_designs import (
    MEAN_LOSS,
    SCORES,
    cross_validated,
    grouped,
    held_out,
    panel,
    selection,
    series,
)
from pages import fill
from ranking_designs import clicks, ranked, ranked_in_folds, returns, searches
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge

MOST_FALSE_POSITIVES, LEAST_COVERAGE, POWER_GAP, MOST_FALSE_DISCOVERIES = 6.5, 93, 5, 10
MOST_PANEL_FALSE_POSITIVES = 7
ALLOWED_ERRORS = 2  # A rate misses its target when it is this many simulation errors beyond it.
OUTCOMES = ["false positives", "coverage", "power", "rival's power", "false discoveries"]
RUNS = 2000
TANGLED = "Conditional, held out, a product of three"
DRIFTING = "Conditional, panel, a curve that shifts each month"
"""These two defeat the method. They are reported, and have no target."""


def tuned_cases():
    """The method and its factors were chosen with these designs in view."""
    cases = {}
    for task in SCORES:
        cases[f"Held out, {task}, 1,000 rows"] = partial(held_out, task, 1000, RUNS)
        cases[f"Held out, {task}, 300 rows"] = partial(held_out, task, 300, RUNS)
        folded = partial(cross_validated, task, 1000, RUNS // 4)
        cases[f"Five folds, {task}, 1,000 rows"] = folded
        cases[f"Refit, {task}, 1,000 rows"] = partial(folded, method="refit")
        cases[f"Selector, {task}"] = partial(selection, task, RUNS // 4)
    boosting = HistGradientBoostingRegressor(max_iter=50, max_depth=3)
    cases["Selector, boosted trees"] = partial(selection, "regression", RUNS // 20, boosting)
    cases["Held out, 50 groups of 20 rows"] = partial(grouped, RUNS)
    cases["Held out, time series"] = partial(series, RUNS // 4, False)
    cases["Five folds, time series"] = partial(series, RUNS // 4, True)
    cases["Panel, 12-month returns"] = partial(panel, RUNS // 4)
    awkward_ones = {
        "rare flags": Design(designs.rare_flags, LogisticRegression(), TWO_CLASSES),
        "a class of five": Design(designs.rare_class, LogisticRegression(), SEVERAL_CLASSES),
        "lognormal errors": Design(designs.lognormal_errors, Ridge(), REGRESSION),
    }
    for name, design in awkward_ones.items():
        cases[f"Held out, {name}"] = partial(awkward, design.held_out, 200, seed=6)
        cases[f"Five folds, {name}"] = partial(awkward, design.folds, 100, seed=7)
    by_date = Design(designs.panel_by_date, Ridge(), ["r2", "ic"])
    cases["Folds in time, factors"] = partial(awkward, by_date.folds_in_time, 200, seed=8)
    walks = Design(designs.random_walks, Ridge(), REGRESSION)
    cases["Five folds, random walks"] = partial(awkward, walks.folds, 200, seed=9)
    clinics = Design(designs.clinics, Ridge(), REGRESSION, {"groups": np.arange(600) // 60})
    cases["Five folds, clinics"] = partial(awkward, clinics.folds, 200, seed=10)
    for name, design in FAMILIES.items():
        cases[f"Scores, {name}"] = partial(family, design, RUNS // 4, seed=11)
    rare = Design(
        designs.grades, LogisticRegression(), ["precision_macro", "recall_macro", "roc_auc_ovo"]
    )
    cases["Scores, rare classes"] = partial(awkward, rare.held_out, 200, seed=13)
    cases["Scores in five folds, rare classes"] = partial(awkward, rare.folds, 100, seed=14)
    for name in ("explained shares", "confusion of two classes", "outputs for four classes"):
        cases[f"Scores on Dask, {name}"] = partial(family, FAMILIES[name], 100, 12, is_on_dask=True)
    for draw in (searches, clicks, returns):
        cases[f"Rankings, {draw.__name__}"] = partial(ranked, draw, RUNS // 4, seed=15)
    cases["Rankings by period, searches"] = partial(ranked, searches, 200, 16, label="period")
    cases["Rankings in five folds, clicks"] = partial(ranked_in_folds, clicks, 200, seed=17)
    return cases


def fresh_cases():
    """Nothing was chosen with these in view. If something ever is, move the case and add one."""
    cases = {
        f"Held out, {task}, 600 rows": partial(held_out, task, 600, RUNS // 2, first_seed=10_000)
        for task in SCORES
    }
    awkward_ones = {
        "fraud": Design(designs.fraud, LogisticRegression(), TWO_CLASSES),
        "grades": Design(designs.grades, LogisticRegression(), SEVERAL_CLASSES),
        "claims": Design(designs.claims, Ridge(), REGRESSION),
        "uneven spread": Design(designs.uneven_spread, Ridge(), REGRESSION),
    }
    for name, design in awkward_ones.items():
        cases[f"Held out, {name}"] = partial(awkward, design.held_out, 200, seed=101)
        cases[f"Five folds, {name}"] = partial(awkward, design.folds, 100, seed=102)
        cases[f"Dask, {name}"] = partial(awkward, design.on_dask, 50, seed=103)
    refit = Design(designs.fraud, LogisticRegression(), TWO_CLASSES, {"method": "refit"})
    cases["Refit, fraud"] = partial(awkward, refit.folds, 50, seed=104)
    by_date = Design(designs.sectors_by_date, Ridge(), ["r2", "ic"])
    cases["Folds in time, sectors"] = partial(awkward, by_date.folds_in_time, 200, seed=105)
    sensors = Design(designs.worn_sensors, Ridge(), REGRESSION)
    cases["Five folds, worn sensors"] = partial(awkward, sensors.folds, 200, seed=106)
    schools = Design(designs.schools, Ridge(), REGRESSION, {"groups": designs.SCHOOLS})
    cases["Five folds, schools"] = partial(awkward, schools.folds, 200, seed=107)
    return cases


def conditional_cases():
    """The constants were chosen on designs like the first three."""
    cases = {}
    for design in (stand_ins.linear, stand_ins.curved, stand_ins.mixed, stand_ins.factors):
        for is_binary, task in ((False, "regression"), (True, "two classes")):
            name = f"{design.__name__}, {task}"
            cases[f"Conditional, held out, {name}"] = partial(
                stand_ins.held_out, design, 400 if is_binary else RUNS // 2, 1, is_binary
            )
            cases[f"Conditional, five folds, {name}"] = partial(
                stand_ins.folds, design, 80, 2, is_binary
            )
        cases[f"Conditional, panel, {design.__name__}"] = partial(stand_ins.panel, design, 200, 3)
    for name, run in {"held out": stand_ins.held_out, "five folds": stand_ins.folds}.items():
        cases[f"Conditional, {name}, ridge"] = partial(
            run, stand_ins.linear, 400, 4, is_linear=True
        )
    cases[DRIFTING] = partial(stand_ins.panel, stand_ins.curved, 50, 3, ("x0", "weak"))
    cases[TANGLED] = partial(stand_ins.held_out, stand_ins.tangled, 50, 5)
    return cases


def gap_cases():
    return {
        "Gap, separate rows, regression": partial(gap_designs.separate_rows, RUNS // 4, False, 1),
        "Gap, separate rows, two classes": partial(gap_designs.separate_rows, RUNS // 4, True, 2),
        "Gap, two models of one panel": partial(gap_designs.same_periods, RUNS // 4, 3),
    }


def segment_cases():
    """Nothing was chosen with these in view: segments use the factors of the whole."""
    cases, held = {}, segment_designs.held_out
    for task in ("regression", "two classes", "by class"):
        cases[f"Segments, held out, {task}"] = partial(held, task, 400, 1)
        cases[f"Segments, five folds, {task}"] = partial(segment_designs.folds, task, 100, 2)
    cases["Segments, exact"] = partial(held, "regression", 400, 3, n_repeats="exact")
    cases["Segments, 300 groups of 10"] = partial(held, "regression", 400, 4, 3000, group_size=10)
    cases["Segments, Dask"] = partial(held, "regression", 100, 5, is_on_dask=True)
    cases["Segments, a panel's sectors"] = partial(segment_designs.sectors, 200, 6)
    return cases


def by_run(rows):
    """Return a row per run, and a column per score and outcome, in percent."""
    runs = 100 * pd.DataFrame(rows).astype(float)
    return runs.set_axis(pd.MultiIndex.from_tuples(runs.columns), axis=1)


def percentages(rows):
    """Return a table of rates by score and outcome."""
    return by_run(rows).mean().unstack().reindex(columns=OUTCOMES)


def excesses(name, runs):
    """Yield each target with how far each run is on its wrong side."""
    most = MOST_PANEL_FALSE_POSITIVES if name.startswith("Panel") else MOST_FALSE_POSITIVES
    gap = POWER_GAP if name.startswith("Held out") else 0
    for (score, outcome), rates in runs.items() if name not in (TANGLED, DRIFTING) else ():
        if outcome == "false positives":
            yield f"{outcome} of {score}", rates - most
        elif outcome == "coverage":
            yield f"{outcome} of {score}", LEAST_COVERAGE - rates
        elif outcome == "false discoveries":
            yield f"{outcome} of {score}", rates - MOST_FALSE_DISCOVERIES
        elif outcome == "rival's power":
            yield f"power of {score}", rates - gap - runs[score, "power"]


def summary(rows):
    """Return the worst rates over the scores, and the power by a mean loss where there is one."""
    table, errors = percentages(rows), by_run(rows).sem()
    shown = next((score for score in MEAN_LOSS.values() if score in table.index), table.index[-1])
    rates = [table["false positives"].max(), table["coverage"].min(), *table.loc[shown].iloc[2:]]
    cells = ["" if np.isnan(rate) else f"{rate:.1f}" for rate in rates]
    if cells[0]:
        cells[0] += f" ± {errors[table['false positives'].idxmax(), 'false positives']:.1f}"
    return cells


def timed(case):
    warnings.filterwarnings("ignore", "lbfgs failed")  # A rough fit is still a model to measure.
    start = time.process_time()
    return case(), time.process_time() - start


def run(cases):
    """Print each case. Return the manual's table of them, and whether any target was missed."""
    lines = [
        "| Case | Runs | False positives | Coverage | Power | Rival's power | False discoveries |",
        "|---|--:|--:|--:|--:|--:|--:|",
    ]
    is_missed = False
    results = Parallel(-1, return_as="generator")(map(delayed(timed), cases.values()))
    for name, (rows, seconds) in zip(cases, results, strict=True):
        table = percentages(rows).dropna(axis=1, how="all").round(1).to_string(na_rep="")
        print(f"\n{name}: {len(rows)} runs, {seconds:.0f} CPU seconds", table, sep="\n", flush=True)
        for target, excess in excesses(name, by_run(rows)):
            if excess.mean() > 0:
                is_clear = excess.mean() > ALLOWED_ERRORS * excess.sem()
                verdict = "MISSED" if is_clear else "Within simulation error"
                print(f"{verdict}: {target}, by {excess.mean():.1f} ± {excess.sem():.1f}")
                is_missed |= is_clear
        lines.append(f"| {name} | {len(rows):,} | {' | '.join(summary(rows))} |")
    return "\n".join(lines), is_missed


def main(words):
    misses = []
    for (page, part), cases in {
        ("intervals.md", "calibration"): tuned_cases(),
        ("intervals.md", "fresh calibration"): fresh_cases(),
        ("twins.md", "conditional calibration"): conditional_cases(),
        ("comparing.md", "gap calibration"): gap_cases(),
        ("segments.md", "segment calibration"): segment_cases(),
    }.items():
        names = [name for name in cases if not words or any(word in name for word in words)]
        if names:
            table, is_missed = run({name: cases[name] for name in names})
            misses.append(is_missed)
            if len(names) == len(cases):
                fill(page, part, table)
    if not misses:
        return f"No case has {' or '.join(words)} in its name."
    return "A target was missed." if any(misses) else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
