"""The types of the main functions' keywords, so that their overloads need not list them again."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, Literal, SupportsFloat, TypeAlias, TypedDict

OneScore: TypeAlias = str | Callable[..., SupportsFloat] | None
ScoreNames: TypeAlias = list[str] | tuple[str, ...] | set[str]
SeveralScores: TypeAlias = ScoreNames | Mapping[str, Any] | Callable[..., Mapping[str, Any]]


class _Shared(TypedDict, total=False):
    n_repeats: int | Literal["exact"]
    n_jobs: int | None
    random_state: Any
    sample_weight: Any
    max_samples: float
    features: Iterable[Hashable] | None
    feature_groups: Mapping[Any, Iterable[Hashable]] | Literal["auto"] | None
    within: Any
    by: Any
    groups: Any
    period: Any
    asset: Any
    horizon: int | None
    effects: bool
    intervals: bool | Literal["auto"]
    engine: Literal["auto", "trees", "linear", "sums", "plain"]
    progress: bool | Literal["auto"]


class Keywords(_Shared, total=False):
    """Those of `permutation_importance`, but for `scoring`."""

    method: Literal["shuffle", "conditional"]


class CrossKeywords(_Shared, total=False):
    """Those of `cross_importance`, but for `scoring`."""

    cv: Any
    params: Mapping[str, Any] | None
    method: Literal["shuffle", "conditional", "refit"]
