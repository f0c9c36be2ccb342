"""The headline workload for a peer that needs an environment of its own. It prints JSON."""

import json
import sys
import time

from made_up import make_rows

X, y = make_rows(2 * 10_240, 100)
if sys.argv[1] == "ydf":
    import ydf

    ydf.verbose(0)
    train, test = (
        {**{f"x{j}": X[half::2, j].copy() for j in range(100)}, "y": y[half::2].copy()}
        for half in (0, 1)
    )
    model = ydf.GradientBoostedTreesLearner(
        "y",
        task=ydf.Task.REGRESSION,
        num_trees=300,
        growing_strategy="BEST_FIRST_GLOBAL",
        max_num_nodes=31,
        max_depth=-1,
        validation_ratio=0.0,
    ).train(train)
    off = dict.fromkeys(
        ("partial_dependence_plot", "conditional_expectation_plot", "shap_values"), False
    )

    def measure(n_repeats):
        model.analyze(
            test,
            permutation_variable_importance_rounds=n_repeats,
            num_threads=1,
            maximum_duration=None,
            **off,
        )

else:
    from lightgbm import LGBMRegressor
    from sklearn.inspection import permutation_importance

    model = LGBMRegressor(n_estimators=300, n_jobs=1, verbose=-1).fit(X[::2], y[::2])

    def measure(n_repeats):
        return permutation_importance(
            model, X[1::2].copy(), y[1::2], n_repeats=n_repeats, random_state=0
        ).importances.tolist()


measure(1)
start = time.perf_counter()
importances = measure(5)
print(json.dumps({"seconds": time.perf_counter() - start, "importances": importances}))
