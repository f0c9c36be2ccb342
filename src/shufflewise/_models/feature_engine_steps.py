"""The steps of feature-engine.

Those that drop rows, draw random values or look back in time are not named here.
"""

from collections.abc import Hashable, Mapping

from shufflewise._models.branches import TIDIED, Branch, Names, StepLibrary, by_name, one_of
from shufflewise._models.expected import NUMBER, OPAQUE, Input
from shufflewise._models.forms import Estimator, is_exactly

IN_PLACE = {
    "imputation": "MeanMedianImputer ArbitraryNumberImputer EndTailImputer CategoricalImputer",
    "encoding": "CountFrequencyEncoder DecisionTreeEncoder MeanEncoder OrdinalEncoder "
    "RareLabelEncoder WoEEncoder",
    "outliers": "Winsorizer ArbitraryOutlierCapper",
    "discretisation": "ArbitraryDiscretiser DecisionTreeDiscretiser EqualFrequencyDiscretiser "
    "EqualWidthDiscretiser GeometricWidthDiscretiser",
    "transformation": "ArcsinTransformer ArcSinhTransformer BoxCoxTransformer LogTransformer "
    "LogCpTransformer PowerTransformer ReciprocalTransformer YeoJohnsonTransformer",
    "scaling": "MeanNormalizationScaler",
    "preprocessing": "MatchCategories MatchVariables",
}
"""The classes of each module that change their variables where they stand."""
ADDING = {
    "imputation": "AddMissingIndicator",
    "encoding": "OneHotEncoder StringSimilarityEncoder",
    "creation": "CyclicalFeatures MathFeatures RelativeFeatures DecisionTreeFeatures "
    "GeoDistanceFeatures",
    "datetime": "DatetimeFeatures DatetimeOrdinal DatetimeSubtraction",
    "text": "TextFeatures",
}
"""These put new columns at the end, and may drop those that they were made from."""
SELECTORS = {
    "selection": "DropFeatures DropConstantFeatures DropDuplicateFeatures DropCorrelatedFeatures "
    "DropHighPSIFeatures SmartCorrelatedSelection SelectByInformationValue SelectByShuffling "
    "SelectBySingleFeaturePerformance SelectByTargetMeanPerformance RecursiveFeatureAddition "
    "RecursiveFeatureElimination ProbeFeatureSelection MRMR"
}
WRAPPER = {"wrappers": "SklearnTransformerWrapper"}
PIPELINE = {"pipeline": "Pipeline"}


def _module(step: Estimator) -> str:
    return type(step).__module__.removeprefix("feature_engine.").partition(".")[0]


def _is_in(step: Estimator, *tables: Mapping[str, str]) -> bool:
    module = _module(step)
    names = [name for table in tables for name in table.get(module, "").split()]
    return is_exactly(step, f"feature_engine.{module}", *names)


def _is_row_wise(step: Estimator) -> bool:
    """Unless it is given a format for dates, pandas guesses one from the first row."""
    if not _is_in(step, IN_PLACE, ADDING, SELECTORS, WRAPPER, PIPELINE):
        return False
    if _module(step) == "datetime":
        return bool(getattr(step, "format", None)) and not _reads_index(step)
    return True


def _reads_index(step: Estimator) -> bool:
    return _module(step) == "datetime" and step.variables == "index"


def _branches(step: Estimator) -> list[Branch] | None:
    if _is_in(step, WRAPPER):
        return _of_wrapper(step)
    if not _is_in(step, IN_PLACE, ADDING, SELECTORS) or _reads_index(step):
        return None
    names_in, names_out = step.feature_names_in_, list(step.get_feature_names_out())
    if getattr(step, "drop_original", False):  # It still names the references that it drops.
        names_out = [name for name in names_out if name not in _references(step)]
    old = set(names_in)
    new = [name for name in names_out if name not in old]
    made = list(zip(new, _sources(step, len(new)), strict=True)) if new else []
    if _is_in(step, IN_PLACE):
        made += [(name, [name]) for name in getattr(step, "variables_", names_in)]
    return by_name(names_in, names_out, made, lambda name: _takes(step, name))


def _references(step: Estimator) -> Names:
    return list(getattr(step, "reference_", None) or getattr(step, "reference", []))


def _sources(step: Estimator, n_new: int) -> list[Names]:
    """Return the inputs of each new column."""
    kind, variables = type(step).__name__, step.variables_
    if kind in ("MathFeatures", "GeoDistanceFeatures"):
        return [variables] * n_new
    if kind in ("RelativeFeatures", "DatetimeSubtraction"):
        pairs: list[Names] = [[name, other] for other in _references(step) for name in variables]
        return pairs * (n_new // len(pairs))
    if kind == "DecisionTreeFeatures":
        return [each if isinstance(each, list) else [each] for each in step.input_features_]
    if _module(step) == "encoding":
        return [[name] for name in variables for _ in step.encoder_dict_[name]]
    return [[name] for name in variables for _ in range(n_new // len(variables))]


def _takes(step: Estimator, name: Hashable) -> Input:
    module, kind = _module(step), type(step).__name__
    if kind == "MatchCategories":
        return one_of(step.category_dict_[name])
    if module in ("imputation", "preprocessing"):
        return TIDIED if _is_in(step, IN_PLACE) else OPAQUE
    if module in ("datetime", "text") or kind == "StringSimilarityEncoder":
        return OPAQUE
    return one_of(step.encoder_dict_[name]) if module == "encoding" else NUMBER


def _of_wrapper(step: Estimator) -> list[Branch]:
    """A step of scikit-learn selects among the variables, replaces them, or moves them last."""
    names_in, names_out = step.feature_names_in_, list(step.get_feature_names_out())
    if hasattr(step, "features_to_drop_"):
        return [Branch([names_in.index(name) for name in names_out], range(len(names_out)))]
    given = [names_in.index(name) for name in step.variables_]
    kept = sorted(set(range(len(names_in))).difference(given))
    if type(step.transformer_).__name__ not in ("OneHotEncoder", "PolynomialFeatures"):
        return [Branch(kept, kept), Branch(given, given, step.transformer_)]
    added = range(len(kept), len(names_out))
    return [Branch(kept, range(len(kept))), Branch(given, added, step.transformer_)]


STEPS = StepLibrary(_is_row_wise, _branches)
