"""Deep trees, each with its target against scikit-learn."""

from sklearn.ensemble import RandomForestRegressor
from workloads import Workload, light
from xgboost import XGBRegressor


def forest(name, target, **options):
    return Workload(
        name, target, RandomForestRegressor(random_state=0), (4096, 50), options=options
    )


FOREST = forest("Random forest, 100 full trees", 70)
DEEP = [
    FOREST,
    forest("The same at 30 repeats", 150, n_repeats=30),
    forest("The same in exact mode, against 5 repeats", 5, n_repeats="exact"),
    Workload(
        "XGBoost, 200 trees of depth 10",
        25,
        XGBRegressor(n_estimators=200, max_depth=10, learning_rate=0.05, n_jobs=1),
        (10_000, 50),
    ),
    Workload(
        "LightGBM, 200 trees of up to 1,023 leaves",
        50,
        light(200).set_params(num_leaves=1023, min_child_samples=5),
        (10_000, 50),
    ),
]
