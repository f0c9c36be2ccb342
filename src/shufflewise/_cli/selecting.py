"""The `select` command."""

import json
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from shufflewise._cli import say
from shufflewise._cli.models import Recipe
from shufflewise._cli.outputs import as_json, write_kept
from shufflewise._cli.reading import open_file
from shufflewise._cli.request import Request
from shufflewise._cli.study import Study, prepare
from shufflewise._cli.workspace import described, workspace, write_outputs
from shufflewise._data.features import Features, read_features
from shufflewise._data.sample import Labels, Sample, read_sample
from shufflewise._folds.fitting import Fitter
from shufflewise._folds.nesting import nested_score
from shufflewise._folds.plan import Plan
from shufflewise._measure.options import Options
from shufflewise._result.importance import Importance
from shufflewise._selection.thresholds import check_threshold, select
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import counted, listed, printable

INNER_FOLDS = 3  # Each outer fold chooses anew, so this number sets the cost.


@dataclass(frozen=True)
class Selection:
    result: Importance
    removed: list[Hashable]
    score_after: float | None
    why_no_score: str = ""


def select_file(request: Request, out: Path, threshold: Any) -> None:
    if request.model_file or request.file.is_dir():
        raise BadInput("select fits on one file, so --model must be boosting, forest or linear.")
    with suppress(ValueError):
        threshold = float(threshold)
    check_threshold(threshold)
    with workspace(request, out, ()):
        sheet = open_file(request)
        study = prepare(request, sheet)
        selection = _select(request, study, threshold)
    result, dead = described(selection.result, request, study), selection.removed
    kept = [j for j, name in enumerate(sheet.names) if name not in dead]
    write_outputs(
        {out: partial(write_kept, request.file, sheet, kept), request.report: result.to_html}
    )
    if request.json:
        outcome = {"removed": dead, "score_after": selection.score_after}
        print(json.dumps(as_json(result) | outcome, indent=2))
        if selection.why_no_score:
            say(selection.why_no_score)
    else:
        print(result.to_text(), "", *_outcome(selection, study.X.shape[1]), sep="\n")
        say(f"Wrote {out}.")


def _outcome(selection: Selection, n_features: int) -> list[str]:
    result, dead, after = selection.result, selection.removed, selection.score_after
    names = f": {listed(dead, len(dead))}" if dead else ""
    removed = printable(f"Removed {len(dead)} of {counted(n_features, 'feature')}{names}.")
    before = f"{result.scoring} before: {result.baseline_score:.4g}"
    if after is None:
        return [removed, printable(f"{before}. {selection.why_no_score}")]
    how = "For the second, each fold chose its columns without the rows that scored them."
    return [removed, f"{before}, after: {after:.4g}. {how}"]


def _select(request: Request, study: Study, threshold: Any) -> Selection:
    given = study.options(request)
    labels = Labels(*(given[name] for name in ("within", "groups", "period", "asset", "horizon")))
    options = Options(
        given["scoring"], request.n_repeats, None, engine=request.engine, intervals=True
    )
    recipe = Recipe.for_table(request.model, study.X, bool(study.n_classes), request.seed)
    fitter, folding = Fitter(recipe.build(list(study.X)), {}), study.folding(request)
    plan = Plan(fitter, folding.splitter(), request.method, options, labels, request.seed)
    sample = read_sample(study.X, study.y, None, labels)
    features = read_features(sample, None, given["feature_groups"])
    result, kept, _ = select(plan, sample, features, threshold)
    columns = _columns_of(features, kept)
    removed = [name for name in study.X if name not in columns]
    if not columns:
        return Selection(result, removed, None, "No feature is left to score after.")

    def choose(train: Sample) -> set[Hashable]:
        inner = replace(
            plan,
            cv=folding.inner_splitter(train.origin, INNER_FOLDS),
            options=replace(options, intervals=threshold == "significant"),
        )
        return _columns_of(features, select(inner, train, features, threshold)[1])

    say("Choosing again within each fold, for a fair score after.")
    try:
        after = nested_score(plan, sample, choose, lambda names: Fitter(recipe.build(names), {}))
    except BadInput as error:
        why = (
            f"There is no score after, as a fold's training rows are too few to choose on. {error}"
        )
        return Selection(result, removed, None, why)
    return Selection(result, removed, after)


def _columns_of(features: Features, names: set[Hashable]) -> set[Hashable]:
    return {column for name in names for column in features[name]}
