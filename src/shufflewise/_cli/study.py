"""All that the command measures on."""

from dataclasses import dataclass, field

import pandas as pd

from shufflewise._cli.request import Request
from shufflewise._cli.roles import Roles
from shufflewise._data.reading import Labels
from shufflewise._folds.built_in_models import Recipe
from shufflewise._folds.choosing import FoldChooser, FoldOptions
from shufflewise._measure.scorers import usual_score


@dataclass
class Study:
    """A table and what is known of it. Each step of its preparation changes it in place.

    A file's rows are indexed by their position in it. For a folder, `X` is a Dask frame with all
    the columns, and `y` and the labels are names among those.
    """

    request: Request
    roles: Roles
    X: pd.DataFrame
    y: pd.Series
    labels: dict[str, pd.Series]
    """By option, whether the user gave it or the data called for it."""
    n_classes: int = 0
    """0 for regression."""
    horizon: int = 1
    """Over how many times the targets overlap, as given or as found."""
    has_ranker: bool = False
    """Whether the saved model is one."""
    as_days: list[str] = field(default_factory=list)
    """The columns of dates that were turned into numbers."""
    notes: list[str] = field(default_factory=list)

    @property
    def scoring(self) -> str:
        is_by_class = self.n_classes > 0 and self.roles.labels.get("by") == self.roles.target
        if is_by_class and not self.request.scoring:
            return "neg_log_loss"  # One class alone has no AUC.
        return self.request.scoring or usual_score(
            self.n_classes, bool(self.request.period), self.has_ranker
        )

    def library_labels(self) -> Labels:
        """Return the labels that the library takes. The others only shape the folds."""
        return Labels(
            within=self.labels.get("within"),
            groups=self.labels.get("groups"),
            period=self.labels.get("period"),
            asset=self.labels.get("asset"),
            horizon=self.request.horizon if self.request.period else None,
            by=self.labels.get("by"),
        )

    def recipe(self) -> Recipe:
        """Return the settings of the built-in model for this table."""
        return Recipe(self.request.model, self.X, self.n_classes > 0, self.request.seed)

    def fold_chooser(self) -> FoldChooser:
        asked = self.request
        options = FoldOptions(
            asked.cv, asked.min_train, asked.refit_every, asked.seed, asked.scoring
        )
        return FoldChooser(self.y, self.labels, self.n_classes > 0, self.horizon, options)
