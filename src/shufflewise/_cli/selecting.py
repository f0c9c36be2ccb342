"""The `select` command."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from shufflewise._cli import say
from shufflewise._cli.outputs import described, write_outputs
from shufflewise._cli.preparing import prepare
from shufflewise._cli.reading import open_file
from shufflewise._cli.request import Request
from shufflewise._cli.study import Study
from shufflewise._cli.workspace import workspace
from shufflewise._data.features import Features, read_features
from shufflewise._data.sample import Sample, read_sample
from shufflewise._files.writing import write_kept
from shufflewise._folds.fitting import Fitter
from shufflewise._folds.nesting import nested_score
from shufflewise._folds.plan import Plan
from shufflewise._measure.options import Options
from shufflewise._result.importance import Importance
from shufflewise._result.saving import as_json
from shufflewise._selection.thresholds import check_threshold, select
from shufflewise._utils.errors import BadInput
from shufflewise._utils.wording import counted, listed, printable

INNER_FOLDS = 3
"""Each outer fold chooses anew, so this number sets the cost."""


@dataclass(frozen=True)
class Selection:
    result: Importance
    removed: list[Hashable]
    score_after: float | None
    why_no_score: str = ""


def select_file(request: Request, out: Path, threshold: float | str) -> None:
    if request.model_file or request.file.is_dir():
        raise BadInput("select fits on one file, so --model must be boosting, forest or linear.")
    with suppress(ValueError):
        threshold = float(threshold)
    check_threshold(threshold)
    with workspace(request, out, ()):
        cells = open_file(request)
        study = prepare(request, cells)
        selection = _select(study, threshold)
    result = described(selection.result, study)
    kept = [j for j, name in enumerate(cells.sheet.names) if name not in selection.removed]
    write_copy = partial(write_kept, request.file, cells.sheet, kept)
    write_outputs({out: write_copy, request.report: result.to_html})
    if request.json:
        outcome = {"removed": selection.removed, "score_after": selection.score_after}
        print(as_json(result, **outcome))
        if selection.why_no_score:
            say(selection.why_no_score)
    else:
        print(result.to_text(), "", *_outcome(selection, study.X.shape[1]), sep="\n")
        say(f"Wrote {out}.")


def _outcome(selection: Selection, n_features: int) -> list[str]:
    """Return the lines that say what was removed, and the scores before and after."""
    removed = selection.removed
    names = f": {listed(removed, len(removed))}" if removed else ""
    count = printable(f"Removed {len(removed)} of {counted(n_features, 'feature')}{names}.")
    before = f"{selection.result.scoring} before: {selection.result.baseline_score:.4g}"
    if selection.score_after is None:
        return [count, printable(f"{before}. {selection.why_no_score}")]
    how = "For the second, each fold chose its columns without the rows that scored them."
    return [count, f"{before}, after: {selection.score_after:.4g}. {how}"]


def _select(study: Study, threshold: float | str) -> Selection:
    request = study.request
    labels = study.library_labels()
    options = Options(study.scoring, request.n_repeats, None, engine=request.engine, intervals=True)
    recipe = study.recipe()
    chooser = study.fold_chooser()
    fitter = Fitter(recipe.build(list(study.X)), {})
    plan = Plan(fitter, chooser.splitter(), request.method, options, request.seed)
    sample = read_sample(study.X, study.y, study.labels.get("weight"), labels)
    features = read_features(sample, None, study.roles.together)
    result, kept, _ = select(plan, sample, features, threshold)
    columns = _columns_of(features, kept)
    removed = [name for name in study.X if name not in columns]
    if not columns:
        return Selection(result, removed, None, "No feature is left to score after.")

    def choose(train: Sample) -> set[Hashable]:
        cv = chooser.inner_splitter(train.origin, INNER_FOLDS)
        inner = replace(plan, cv=cv, options=replace(options, intervals=threshold == "significant"))
        _, chosen, _ = select(inner, train, features, threshold)
        return _columns_of(features, chosen)

    say("Choosing again within each fold, for a fair score after.")
    try:
        after = nested_score(plan, sample, choose, lambda names: Fitter(recipe.build(names), {}))
    except BadInput as error:
        why = "There is no score after, as a fold's training rows are too few to choose on."
        return Selection(result, removed, None, f"{why} {error}")
    return Selection(result, removed, after)


def _columns_of(features: Features, names: set[Hashable]) -> set[Hashable]:
    return {column for name in names for column in features[name]}
