"""The `select` command."""

import textwrap
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from shufflewise._cli import say
from shufflewise._cli.outputs import described, write_outputs
from shufflewise._cli.preparing import prepare
from shufflewise._cli.reading import open_file
from shufflewise._cli.request import Request
from shufflewise._cli.study import Study
from shufflewise._cli.workspace import workspace
from shufflewise._data.features import read_features
from shufflewise._data.reading import read_sample
from shufflewise._data.sample import Sample
from shufflewise._files.writing import write_kept
from shufflewise._folds.fitting import Fitter
from shufflewise._folds.nesting import nested_score
from shufflewise._folds.plan import Plan
from shufflewise._measure.options import Options
from shufflewise._result.importance import Importance
from shufflewise._result.saving import as_json
from shufflewise._result.text import LINE
from shufflewise._selection.choosing import select
from shufflewise._selection.narrowing import INNER_FOLDS, Task
from shufflewise._selection.smallest import TooFewRows
from shufflewise._selection.thresholds import Choice, check_rule
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import counted, listed, printable

MOST_ROWS = 15
"""Of the table of drops. With the notes and the outcome, the summary then fits on a screen."""
MOST_NAMED = 20
"""Columns in a list. The file that is written has all that were kept."""


@dataclass(frozen=True)
class Selection:
    choice: Choice
    kept: list[Hashable]
    removed: list[Hashable]
    score_before: float
    score_after: float | None
    why_no_score: str = ""


def select_file(
    request: Request, out: Path, threshold: float | str, max_features: int | None
) -> None:
    if request.model_file or request.file.is_dir():
        raise BadInput("select fits on one file, so --model must be boosting, forest or linear.")
    if request.by:
        raise BadInput("--by does not apply to select, which chooses for all the rows. Use run.")
    with suppress(ValueError):
        threshold = float(threshold)
    check_rule(threshold, max_features)
    with workspace(request, out, ()):
        cells = open_file(request)
        study = prepare(request, cells)
        selection = _select(_task(study), threshold, max_features)
    result = described(selection.choice.result, study)
    kept = [j for j, name in enumerate(cells.sheet.names) if name not in selection.removed]
    write_copy = partial(write_kept, request.file, cells.sheet, kept, decimal=request.decimal)
    write_outputs({out: write_copy, request.report: result.to_html})
    if request.json:
        print(as_json(result, **_as_json(selection)))
        if selection.why_no_score:
            say(selection.why_no_score)
    else:
        print(_table(result), "", *_outcome(selection), sep="\n")
        say(f"Wrote {out}.")


def _as_json(selection: Selection) -> dict[str, Any]:
    path = selection.choice.path
    sizes = None if path is None else path.replace({np.nan: None}).to_dict("records")
    return {
        "kept": selection.kept,
        "removed": selection.removed,
        "score_after": selection.score_after,
        "path": sizes,
    }


def _table(result: Importance) -> str:
    return result.to_text(MOST_ROWS).replace(": see to_frame()", ": see --json or --report")


def _outcome(selection: Selection) -> Iterator[str]:
    """Yield the lines that say what was kept and removed, and the scores before and after."""
    total = counted(len(selection.kept) + len(selection.removed), "feature")
    for verb, columns in (("Kept", selection.kept), ("Removed", selection.removed)):
        names = f": {listed(columns, MOST_NAMED)}" if columns else ""
        line = printable(f"{verb} {len(columns):,} of {total}{names}.")
        yield textwrap.fill(line, LINE, subsequent_indent="  ", break_on_hyphens=False)
    before = f"{selection.choice.result.scoring} before: {selection.score_before:.4g}"
    if selection.score_after is None:
        yield printable(f"{before}. {selection.why_no_score}")
    else:
        yield f"{before}, after: {selection.score_after:.4g}."
        yield "For the second, each fold chose its columns without the rows that scored them."


def _task(study: Study) -> Task:
    request, recipe, chooser = study.request, study.recipe(), study.fold_chooser()
    options = Options(study.scoring, request.n_repeats, None, engine=request.engine, intervals=True)
    fitter = Fitter(recipe.build(list(study.X)), {})
    plan = Plan(fitter, chooser.splitter(), request.method, options, request.seed)
    sample = read_sample(study.X, study.y, study.labels.get("weight"), study.library_labels())
    return Task(
        plan,
        sample,
        read_features(sample, None, study.roles.together),
        fitter_for=lambda names: Fitter(recipe.build(names), {}),
        inner_cv=lambda train: chooser.inner_splitter(train.origin, INNER_FOLDS),
    )


def _select(task: Task, threshold: float | str, max_features: int | None) -> Selection:
    try:
        choice = select(task, threshold, max_features)
    except TooFewRows:
        say("A fold's training rows are too few to choose a size on, so --threshold 0 applies.")
        return _select(task, 0.0, max_features)
    columns = _columns_of(task, choice)
    kept = [name for name in task.sample.table.names if name in columns]
    removed = [name for name in task.sample.table.names if name not in columns]
    if choice.path is not None:
        before, after = choice.path["score"].iloc[-1], choice.score_at(len(choice.kept))
        return Selection(choice, kept, removed, before, after)
    unscored = Selection(choice, kept, removed, choice.result.baseline_score, None)
    if not columns:
        return replace(unscored, why_no_score="No feature is left to score after.")

    def choose(train: Sample) -> set[Hashable]:
        assert task.inner_cv
        inner = replace(task, plan=replace(task.plan, cv=task.inner_cv(train)), sample=train)
        inner = inner.with_options(intervals=threshold == "significant")
        return _columns_of(task, select(inner, threshold, max_features))

    say("Choosing again within each fold, for a fair score after.")
    try:
        after = nested_score(task.plan, task.sample, choose, task.fitter_for)
    except BadInput as error:
        why = "There is no score after, as a fold's training rows are too few to choose on."
        return replace(unscored, why_no_score=f"{why} {error}")
    return replace(unscored, score_after=after)


def _columns_of(task: Task, choice: Choice) -> set[Hashable]:
    return {column for name in choice.kept for column in task.features[name]}
