"""CatBoost's JSON export, which is the one public way to its trees and to its hash of a level."""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import numpy as np

from shufflewise._models.forms import Estimator

Json: TypeAlias = dict[str, Any]

SMALLEST_MODEL = {
    "model_info": {},
    "features_info": {
        "categorical_features": [{"feature_index": 0, "flat_feature_index": 0, "values": [0]}]
    },
    "oblivious_trees": [{"leaf_values": [0, 0], "splits": [{"split_index": 0}]}],
}
"""Any model's export lists the hashes of a pool's levels, and this one's has little else."""


def exported(estimator: Estimator, pool: object = None) -> Json:
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        estimator.save_model(str(path), format="json", pool=pool)
        model: Json = json.loads(path.read_bytes())
    return model


def hashes_of(levels: list[str]) -> dict[str, int]:
    """Return CatBoost's hash of each level, as the signed 32-bit number that its models hold.

    Of levels that share a hash it lists only one, so the others are asked about again.
    """
    library = sys.modules["catboost"]
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        path.write_text(json.dumps(SMALLEST_MODEL))
        model = library.CatBoost().load_model(str(path), "json")
    pool = library.Pool(np.array(levels, object)[:, None], cat_features=[0], thread_count=1)
    listed = exported(model, pool)["features_info"]["cat_features_hash"]
    signed = np.array([each["hash"] for each in listed]).astype(np.int32).tolist()
    hashes = dict(zip([each["value"] for each in listed], signed, strict=True))
    unlisted = [level for level in levels if level not in hashes]
    return hashes | hashes_of(unlisted) if 0 < len(unlisted) < len(levels) else hashes
