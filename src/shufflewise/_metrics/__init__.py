"""Many prediction vectors in, scores out. Metrics know no model."""

from shufflewise._metrics import correlation, f1, losses, ranking
from shufflewise._metrics.base import Metric

BUILT_IN: dict[str, type[Metric]] = {
    "r2": losses.R2,
    "neg_mean_squared_error": losses.SquaredError,
    "neg_root_mean_squared_error": losses.RootSquaredError,
    "neg_mean_absolute_error": losses.AbsoluteError,
    "accuracy": losses.Accuracy,
    "balanced_accuracy": losses.BalancedAccuracy,
    "neg_log_loss": losses.LogLoss,
    "neg_brier_score": losses.Brier,
    "f1": f1.F1,
    "f1_micro": losses.Accuracy,
    "f1_macro": f1.MacroF1,
    "f1_weighted": f1.WeightedF1,
    "roc_auc": ranking.AUC,
    "roc_auc_ovr": ranking.OneVsRestAUC,
    "roc_auc_ovr_weighted": ranking.WeightedOneVsRestAUC,
    "average_precision": ranking.AveragePrecision,
    "ic": correlation.SpearmanIC,
    "pearson_ic": correlation.PearsonIC,
}
