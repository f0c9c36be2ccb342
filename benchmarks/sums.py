"""Models that start from sums over columns, each with its target against scikit-learn."""

from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVC, SVR
from workloads import LEVEL, Workload

SIZE = (10_000, 50)
FEWER = (2000, 50)
"""Where scikit-learn would take minutes on more."""


def network(*layers):
    return MLPRegressor(hidden_layer_sizes=layers, max_iter=20, random_state=0)


VECTORS = Workload("SVC, RBF kernel", 50, SVC(), FEWER, n_classes=2)
NEIGHBOURS = Workload("Nearest neighbours", 6, KNeighborsRegressor(), (4000, 50))
SUMS = [
    VECTORS,
    Workload("SVR, RBF kernel", 50, SVR(), FEWER),
    Workload("Kernel ridge, RBF kernel", 5, KernelRidge(kernel="rbf"), FEWER),
    Workload(
        "Gaussian process, RBF kernel",
        5,
        GaussianProcessRegressor(RBF(7) + WhiteKernel(), optimizer=None),
        FEWER,
    ),
    Workload("Network, one hidden layer of 100", 12, network(100), SIZE),
    Workload("Network, layers of 64 and 32", 2, network(64, 32), SIZE),
    NEIGHBOURS,
    Workload("Gaussian naive Bayes, 3 classes", LEVEL, GaussianNB(), SIZE, n_classes=3),
    Workload("Logistic regression, 10 classes", 12, LogisticRegression(), SIZE, n_classes=10),
    Workload("Logistic regression, 200 classes", 3, LogisticRegression(), SIZE, n_classes=200),
]
