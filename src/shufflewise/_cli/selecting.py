"""The `select` command."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from shufflewise._cli import say
from shufflewise._cli.models import build_model
from shufflewise._cli.outputs import as_json, write_kept
from shufflewise._cli.reading import open_file
from shufflewise._cli.request import Request
from shufflewise._cli.study import Study, prepare
from shufflewise._cli.workspace import described, workspace
from shufflewise._common import counted, listed, printable
from shufflewise._cross import Plan, cross_importance
from shufflewise._errors import BadInput
from shufflewise._fitting import Fitter
from shufflewise._groups import read_features
from shufflewise._keeping import check_threshold, select
from shufflewise._options import Options
from shufflewise._result import Importance
from shufflewise._sample import Labels, read_sample


def select_file(request: Request, out: Path, threshold: Any) -> None:
    if request.model_file or request.file.is_dir():
        raise BadInput("select fits on one file, so --model must be boosting, forest or linear.")
    with suppress(ValueError):
        threshold = float(threshold)
    check_threshold(threshold)
    with workspace(request, out, ()) as (scratch, table, page):
        assert table
        sheet = open_file(request, scratch)
        study = prepare(request, sheet)
        result, dead = _find_dead(request, study, threshold)
        result = described(result, request, study)
        after = _score_without(request, study, dead)
        kept = [j for j, name in enumerate(sheet.names) if name not in dead]
        write_kept(request.file, sheet, kept, table)
        if page:
            result.to_html(page)
    if request.json:
        print(json.dumps(as_json(result) | {"removed": dead, "score_after": after}, indent=2))
    else:
        print(result.to_text(), "", *_outcome(result, study.X.shape[1], dead, after), sep="\n")
        say(f"Wrote {out}.")


def _outcome(
    result: Importance, n_features: int, dead: list[Any], after: float | None
) -> list[str]:
    names = f": {listed(dead, len(dead))}" if dead else ""
    removed = printable(f"Removed {len(dead)} of {counted(n_features, 'feature')}{names}.")
    before = f"{result.scoring} before: {result.baseline_score:.4g}"
    if after is None:
        return [removed, f"{before}. No feature is left to score after."]
    caution = "The same rows chose the columns, so the second is a little optimistic."
    return [removed, f"{before}, after: {after:.4g}. {caution}"]


def _find_dead(request: Request, study: Study, threshold: Any) -> tuple[Importance, list[Any]]:
    given = study.options(request)
    labels = Labels(*(given[name] for name in ("within", "groups", "period", "asset", "horizon")))
    options = Options(
        given["scoring"], request.n_repeats, None, engine=request.engine, intervals=True
    )
    model = build_model(request.model, study.X, bool(study.n_classes), request.seed)
    plan = Plan(
        Fitter(model, {}), study.splitter(request), request.method, options, labels, request.seed
    )
    sample = read_sample(study.X, study.y, None, labels)
    features = read_features(sample, None, given["feature_groups"])
    result, kept, _ = select(plan, sample, features, threshold)
    dead = {column for name, columns in features.items() if name not in kept for column in columns}
    return result, [name for name in study.X if name in dead]


def _score_without(request: Request, study: Study, dead: list[Any]) -> float | None:
    X = study.X.drop(columns=dead)
    if X.columns.empty:
        return None
    # Only the baseline is wanted, so there is just one shuffle, of everything.
    options: dict[str, Any] = study.options(request) | {
        "n_repeats": 1,
        "feature_groups": {"all": list(X)},
        "within": None,
        "engine": "auto",
        "intervals": False,
    }
    model = build_model(request.model, X, bool(study.n_classes), request.seed)
    return float(
        cross_importance(model, X, study.y, cv=study.splitter(request), **options).baseline_score
    )
