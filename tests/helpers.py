import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from scipy import sparse

CONTAINERS = {
    "numpy": lambda X: X.to_numpy(copy=True),
    "fortran": lambda X: np.asfortranarray(X),
    "pandas": pd.DataFrame.copy,
    "polars": pl.from_pandas,
    "pyarrow": pa.Table.from_pandas,
    "csr": lambda X: sparse.csr_matrix(X.to_numpy()),
    "csc": lambda X: sparse.csc_array(X.to_numpy()),
    "coo": lambda X: sparse.coo_array(X.to_numpy()),
}


class Formula:
    """A model with nothing but predict."""

    def __init__(self, function):
        self.predict = function


def run_python(code, **options):
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
