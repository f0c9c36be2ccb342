import io
import shutil

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from playwright.sync_api import sync_playwright
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from support import LABELS, make_panel

import shufflewise as sw

HOSTILE = [
    "<script>alert(1)</script>",
    '"><img src=x onerror=alert(1)>',
    "$\\frac{$ _价格\x00",
    "_" + "long " * 80,
]
CHROMIUM = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)


@pytest.fixture(scope="module")
def result():
    X, y = make_panel(30)
    X = X.assign(twin=X.value * 2).rename(
        columns=dict(zip(["value", "noise", "macro", "twin"], HOSTILE, strict=True))
    )
    return sw.cross_importance(
        RandomForestRegressor(3, max_depth=3, random_state=0), X, y, cv=2, **LABELS
    )


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("kind", ["importance", "impurity", "clusters", "over_time", "baseline"])
def test_a_plot_draws_on_its_axes_and_changes_no_setting(result, kind):
    settings, figure = dict(matplotlib.rcParams), Figure(layout="constrained")
    assert result.plot(kind, ax=(ax := figure.subplots())) is ax
    figure.savefig(io.BytesIO())
    assert ax.has_data()
    assert dict(matplotlib.rcParams) == settings


def test_many_features_show_the_largest():
    many = sw.Importance.from_scores(1, {f"x{j}": [1 - j / 500] * 2 for j in range(500)})
    ax = many.plot()
    assert [label.get_text() for label in ax.get_yticklabels()] == [
        f"x{j}" for j in range(499, 479, -1)
    ]
    assert ax.get_ylabel() == "The first 20 of 500"
    matplotlib.pyplot.close(ax.figure)
    assert many.to_html().count('<th scope="row"') == 500
    with pytest.raises(ValueError, match="needs a panel"):
        many.plot("over_time")


@pytest.mark.parametrize(
    ("options", "message"),
    [({"kind": "cluster"}, 'Did you mean "clusters"'), ({"top": 0}, "top must be")],
)
def test_bad_plot_options(result, options, message):
    with pytest.raises(ValueError, match=message):
        result.plot(**options)


@pytest.mark.parametrize(("width", "n_figures", "n_axes"), [(7, 4, 1), (2, 0, 2)])
def test_twins_get_figures_where_they_fit_and_else_a_colour_bar(result, width, n_figures, n_axes):
    figure = Figure((width, 4))
    assert len(result.plot("clusters", ax=figure.subplots()).texts) == n_figures
    assert len(figure.axes) == n_axes


def test_a_plot_draws_in_a_subfigure(result):
    assert result.plot(ax=Figure().subfigures(1, 2)[0].subplots()).has_data()


def test_names_stay_text_in_the_page_and_the_notebook(result):
    for html in (result.to_html(), result._repr_html_()):
        assert "<script>alert" not in html
        assert "<img" not in html
        assert "\x00" not in html
        assert "&lt;script&gt;alert(1)&lt;/script&gt;" in html


@pytest.mark.skipif(
    not CHROMIUM, reason="Chromium is not installed, so the report is not tried in a browser"
)
def test_the_page_works_offline_in_a_browser(result, tmp_path):
    result.to_html(path := tmp_path / "report.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-background-networking"]
        )
        page, problems, requests = (
            browser.new_context(offline=True, viewport={"width": 375, "height": 700}).new_page(),
            [],
            [],
        )
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda problem: problems.append(problem))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        assert "not causes" in page.inner_text("main")
        assert page.locator("svg:visible").count() == 5
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        for ascending in (True, False):
            page.get_by_role("button", name="95% low").click()
            shown = page.locator("tbody td:nth-child(4)").evaluate_all(
                "cells => cells.map(cell => +cell.dataset.value)"
            )
            np.testing.assert_array_equal(
                shown, result.to_frame().ci_low.sort_values(ascending=ascending)
            )
        browser.close()
    assert (problems, requests) == ([], [path.as_uri()])


def test_the_score_over_time_climbs_only_by_what_it_gains_on_chance():
    X, y = make_panel(strength=0)
    result = sw.cross_importance(LogisticRegression(), X, y > 0, scoring="roc_auc", cv=2, **LABELS)
    line = result.plot("baseline", ax=Figure().subplots()).lines[0]
    assert line.get_ydata() == pytest.approx((result.baseline_by_split - 0.5).cumsum().to_numpy())
