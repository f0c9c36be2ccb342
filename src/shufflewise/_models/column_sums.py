"""Forms that start from sums of one term for each column, such as distances and first layers."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise
from typing import NamedTuple

from shufflewise._models.forms import Form, Matrix
from shufflewise._utils.arrays import Array
from shufflewise._utils.errors import Corrupt


class Activation(IntEnum):
    """What a unit makes of its sum s."""

    IDENTITY = 0
    RELU = 1
    TANH = 2
    LOGISTIC = 3
    POWER = 4
    """s ** degree"""
    RADIAL = 5
    """exp(-s), where s is a squared distance."""


class Layer(NamedTuple):
    weights: Matrix
    """By input and unit."""
    biases: Array


@dataclass(frozen=True)
class Network(Form):
    """Layers of units, of which all but the last are activated. A kernel machine has two.

    A unit's sum is inputs @ weights + bias. But if the activation is radial, the first layer's
    weights are its units' centres, and their sums are Σ ((x - centre) * scale)² over the columns.
    It works in single precision only if both X and the first layer's weights are in that.
    """

    layers: tuple[Layer, ...]
    activation: Activation = Activation.IDENTITY
    degree: int = 1
    scales: Array | float = 1.0
    """By column, or one for all."""
    seconds_per_weight: float = 5e-11
    """About what its own `predict` takes for one row. A matrix product is the default."""

    def __post_init__(self) -> None:
        """Refuse what would lead astray the kernels, which check no bounds."""
        shapes = [layer.weights.shape for layer in self.layers]
        is_chain = all(one[1] == following[0] for one, following in pairwise(shapes))
        if not is_chain or any(b.shape != weights.shape[1:] for weights, b in self.layers):
            raise Corrupt("its layers do not fit together")


@dataclass(frozen=True)
class Neighbours(Form):
    """sums = the mean target of the nearest training rows

    A classifier's are each class's share of those rows, and then the class that wins.
    """

    points: Matrix
    """The training rows."""
    targets: Array
    """By training row and output, or else each training row's class."""
    n_classes: int
    """Zero for a regressor."""
    count: int
    is_manhattan: bool
    is_weighted: bool
    """Whether each counts as one over its distance."""
    uses_tree: bool
    """Whether the model searches a tree, where it would otherwise try every training row."""
    ask: Callable[[Matrix], tuple[Array, Array]]
    """Returns the model's own choice for some rows: the distances, and the training rows."""

    def __post_init__(self) -> None:
        """Refuse what would lead astray the kernels, which check no bounds."""
        if not 0 < self.count <= self.points.shape[0] == len(self.targets):
            raise Corrupt("it has too few training rows")


@dataclass(frozen=True)
class Gaussians(Form):
    """sums = constant - Σ (x - mean)² / (2 variance) over the columns, for each class"""

    means: Array
    """By column and class, as are the variances."""
    variances: Array
    constants: Array
