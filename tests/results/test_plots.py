import io

import numpy as np
import pandas as pd
import pytest
from matplotlib import font_manager
from PIL import Image

from jaxmsg.core.drawing import Choice, Frame, Picture
from jaxmsg.results import fonts, plots, statistics
from jaxmsg.results.animation import animate

BY = ["method", "key"]


def sweep(values, **metrics):
    """Two identical seeds at each value."""
    settings = pd.DataFrame({"method": "a", "status": "ok", "key": values} | metrics)
    return pd.concat([settings, settings], ignore_index=True).reset_index(names="run")


def texts(ax):
    return [text.get_text() for text in ax.texts]


@pytest.mark.parametrize(
    ("values", "scale"),
    [([10, 0, 1], "linear"), ([0.03, 0.0003, 0.001], "log"), ([100, 0, 0.1], "symlog")],
)
def test_numbers_lie_at_their_true_positions(values, scale):
    (ax,) = plots.against(sweep(values, score=[3, 1, 2]), BY, "key", ["score"]).axes
    assert ax.get_xscale() == scale
    assert ax.lines[0].get_xydata().tolist() == np.column_stack([sorted(values), [1, 2, 3]]).tolist()


def test_a_word_among_numbers_stands_apart():
    (ax,) = plots.against(sweep(["auto", 5, 1], score=[3, 2, 1]), BY, "key", ["score"]).axes
    assert [line.get_xydata().tolist() for line in ax.lines] == [[[1, 1], [5, 2]], [[6, 3]]]
    assert [label.get_text() for label in ax.get_xticklabels()] == ["1", "5", "auto"]


@pytest.mark.parametrize("values", [[True, False], ["ring", "path"]])
def test_categories_keep_their_order(values):
    (ax,) = plots.against(sweep(values, score=[1, 2]), BY, "key", ["score"]).axes
    assert ax.lines[0].get_xydata().tolist() == [[0, 1], [1, 2]]
    assert [label.get_text() for label in ax.get_xticklabels()] == list(map(str, values))


def test_every_figure_shows_both_ends_of_a_bracket_and_says_what_was_not_measured():
    summary = sweep(["exact", "sampled"], regret=[2.0, 1.0], regret_high=[np.nan, 5.0], honesty=np.nan)
    metrics = ["regret", "honesty"]

    regret, honesty = plots.learning_curves(summary, summary.assign(env_steps=0), BY, metrics, "score").axes
    assert [line.get_ydata().tolist() for line in regret.lines] == [[2], [1], [5]]
    assert (texts(regret), texts(honesty)) == ([], ["not measured"])

    regret, honesty = plots.against(summary, BY, "key", metrics).axes
    assert [line.get_ydata().tolist() for line in regret.lines] == [[2, 1], [2, 5]]
    assert (texts(regret), texts(honesty)) == ([], ["not measured"])

    table = statistics.aggregate(summary, BY, metrics)
    low, high, honesty = plots.heatmaps(table, BY, "key", "method", metrics).axes[:3]
    assert [ax.images[0].get_array().tolist() for ax in (low, high)] == [[[2, 1]], [[2, 5]]]
    assert low.images[0].get_clim() == high.images[0].get_clim() == (1, 5)
    assert texts(honesty) == ["not measured"]


def test_a_milestone_that_is_never_reached_is_drawn():
    summary = sweep([1, 2], steps=[10, np.inf])
    assert texts(plots.against(summary, BY, "key", ["steps"]).axes[0]) == ["never"]
    assert texts(plots.heatmaps(summary[:2], BY, "key", "method", ["steps"]).axes[0]) == ["never"]


def language(label):
    picture = Picture("scheme", "scheme", "state", "signal", [label])
    return plots.language({"run": ([picture], {"scheme": np.ones((1, 1))})})


def episode(label):
    return animate([Frame(label, lambda ax: None, [Choice("action", [label], np.ones(1), 0)])])


def test_a_label_is_drawn_in_a_font_that_has_it(caplog):
    """DejaVu Sans lacks this hiragana, and the STIX fonts that come with matplotlib have it."""
    figure = language("の")
    plots.encode(figure, "png")
    (label,) = figure.axes[0].get_yticklabels()
    fallback = font_manager.get_font(font_manager.findfont(label.get_fontfamily()[-1]))
    assert fallback.get_char_index(ord("の")) and "Last" not in fallback.family_name
    assert not caplog.text


@pytest.mark.filterwarnings("error")
def test_characters_that_no_font_has_cost_one_line(monkeypatch):
    lines = []
    monkeypatch.setattr(fonts.log, "warning", lines.append)
    fonts._say_once.cache_clear()
    plots.encode(language("\U00050001"), "pdf")
    assert Image.open(io.BytesIO(episode("\U00050002"))).format == "GIF"
    assert len(lines) == 1 and "no installed font" in lines[0]
