"""Values that stand for missing."""

import numpy as np
import pytest
from support import error_of, importances, run_json

from shufflewise._files.missing_codes import suspect_code


def test_a_code_for_missing_is_pointed_out_and_can_be_declared(frame, file, tmp_path):
    frame = frame.assign(
        y=frame.y.mask(frame.index % 10 == 0), a=frame.a.mask(frame.index % 7 == 0)
    )
    frame.to_csv(file, index=False)
    frame.fillna({"y": -200, "a": -200}).to_csv(coded := tmp_path / "coded.csv", index=False)
    options = ("--target", "y", "--model", "linear")
    clean = run_json(file, *options)
    assert not any("code for missing" in note for note in clean["notes"])
    notes = " ".join(run_json(coded, *options)["notes"])
    assert '-200 looks like a code for missing in "y", "a"' in notes
    assert run_json(coded, *options, "--missing", -200) == clean
    assert run_json(coded, *options, "--missing", "y=-200", "--missing", "A=-200") == clean
    assert run_json(coded, *options, "--missing", "a=-200")["n_rows"] == len(frame)
    frame.to_csv(coded, index=False, na_rep="Unknown")
    assert run_json(coded, *options, "--missing", "unknown") == clean


def test_zero_as_a_code_leaves_the_target_alone(frame, file):
    frame.assign(y=1 * (frame.y > 0), c=frame.c.clip(0)).to_csv(file, index=False)
    result = run_json(file, "--target", "y", "--model", "linear", "--missing", 0)
    frame.assign(y=1 * (frame.y > 0), c=frame.c.where(frame.c > 0)).to_csv(file, index=False)
    assert importances(result) == importances(run_json(file, "--target", "y", "--model", "linear"))


@pytest.mark.parametrize(
    ("values", "code"),
    [
        ([*range(22), 999, 999], 999),
        ([*range(600, 2000), -200, -200], -200),
        ([*range(40), -1, -1], -1),
        ([1, 2, 3, 4, 5, 99], 99),
        ([0.5, 1.5, 2.5, -999.9], -999.9),
        ([-1, 0, 1] * 9, None),
        ([0, 1] * 9, None),
        ([*range(100), 99, 99], None),
        ([*range(40), 5000], None),
        ([0, 0, 3.3, 3.9, 4.6], None),
        ([0, 0, *range(990, 1030)], 0),
        ([*range(2800), 7300, 7300], None),
        ([np.nan], None),
    ],
)
def test_what_looks_like_a_code(values, code):
    assert suspect_code(np.array(values, float)) == code


def test_a_dot_among_numbered_classes_is_no_class(tmp_path):
    rows = "".join(f"{n % 17},{'01.'[n % 3]}\n" for n in range(90))
    (path := tmp_path / "t.csv").write_text(f"x,y\n{rows}")
    arguments = (path, "--target", "y", "--model", "linear")
    assert 'line 4, column "y", "." is not a number' in error_of("run", *arguments)
    assert run_json(*arguments, "--missing", ".")["n_rows"] == 60
