"""Permutation importance over folds, with a model fitted on each."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal

from sklearn.utils.parallel import Parallel, delayed

from shufflewise._fitting import fit_clone, require_fittable, weight_keyword
from shufflewise._groups import read_features
from shufflewise._options import Options
from shufflewise._permutation import measure
from shufflewise._sample import read_sample
from shufflewise._shuffles import draw_seeds
from shufflewise._splits import draw_folds
from shufflewise._summary import summarise


def cross_importance(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    params: Mapping[str, Any] | None = None,
    scoring: Any = None,
    n_repeats: int = 10,
    n_jobs: int | None = None,
    random_state: Any = None,
    sample_weight: Any = None,
    max_samples: float = 1.0,
    features: Iterable[Hashable] | None = None,
    feature_groups: Mapping[Any, Iterable[Hashable]] | None = None,
    within: Any = None,
    groups: Any = None,
    engine: Literal["auto", "trees", "linear", "plain"] = "auto",
    progress: bool | Literal["auto"] = "auto",
) -> Any:
    """Fit a clone on each fold, shuffle within its test rows, and average the drops.

    The options not listed here are those of `permutation_importance`.

    Args:
        estimator: A model or pipeline. It is cloned, and never fitted itself.
        X: All the rows.
        y: Their target.
        cv: A number of folds, a splitter, or pairs of training and test rows. Default: five
            folds in row order, stratified for a classifier.
        params: Further arguments for `fit`. Those with a value per row are split with the rows.
        n_jobs: As in `permutation_importance`, and also how many folds are fitted at once.
        sample_weight: A weight for each row, used both to fit and to score.
        groups: A column name, an index level name or an array. Rows with the same label stay in
            the same fold. A column named here is not a feature.

    Returns:
        An `Importance`, or a dict of them if `scoring` holds several scores.
    """
    options = Options(scoring, n_repeats, n_jobs, max_samples, engine, progress)
    require_fittable(estimator)
    sample = read_sample(X, y, sample_weight, within, groups)
    measured = read_features(sample, features, feature_groups)
    sample = sample.without_labels()
    folds = draw_folds(cv, estimator, sample)
    seeds = draw_seeds(random_state, len(folds))

    measurements = []
    with options.progress_bar(len(folds)) as bar:
        models = Parallel(n_jobs, return_as="generator")(
            delayed(fit_clone)(estimator, sample, train, params or {}) for train, _ in folds
        )
        for number, (model, (_, test), seed) in enumerate(zip(models, folds, seeds, strict=True)):
            with _in_fold(number):
                measurements.append(
                    measure(
                        model, sample.take(test), measured, options, seed, bar.update, len(folds)
                    )
                )
    notes = []
    if sample.weights is not None and not weight_keyword(estimator):
        notes.append(
            "The model's fit takes no sample_weight, so the weights count in the score only."
        )
    return summarise(measurements, sample, measured, notes)


@contextmanager
def _in_fold(number: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In fold {number}: {error}") from error
