import numpy as np
import pytest

import shufflewise as sw


def printed_drops(*drops):
    result = sw.Importance.from_scores(0, {f"x{j}": [-drop] for j, drop in enumerate(drops)})
    return [line.split()[1] for line in str(result).splitlines() if line.startswith("x")]


@pytest.mark.parametrize(
    ("drops", "expected"),
    [
        ((0.5, 0.01234, -1e-9), ["0.5000", "0.0123", "0.0000"]),
        ((0.05, 0.001), ["0.0500", "0.0010"]),
        ((123456.7, 2), ["123,457", "2"]),
        ((2e-9,), ["2.000e-09"]),
        ((3e15,), ["3.000e+15"]),
        ((0,), ["0.0"]),
    ],
)
def test_drops_share_the_decimals_that_suit_the_largest(drops, expected):
    assert printed_drops(*drops) == expected


def test_a_long_table_is_cut_and_says_so():
    result = sw.Importance.from_scores(0, {f"x{j}": [-j] for j in range(53)})
    assert "... and 3 smaller ones: see to_frame()" in str(result)
    assert "and 3 smaller" in result._repr_html_()
    assert result.to_text().count("untested") == 53


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ({"a": [1, 2], "b": [1]}, "same number of scores"),
        ({"a": []}, "at least one"),
        ({"a": [np.nan]}, 'score for "a" is NaN'),
    ],
)
def test_bad_scores(scores, message):
    with pytest.raises(ValueError, match=message):
        sw.Importance.from_scores(1, scores)
