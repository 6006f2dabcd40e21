import numpy as np
import pandas as pd
import pytest

from jaxmsg.results import statistics
from jaxmsg.results.csv_files import read_csv, write_csv
from jaxmsg.results.metrics import COST


def runs(**columns):
    return pd.DataFrame({"method": "a", "status": "ok"} | columns)


def shown(summary, *metrics):
    return statistics.readable(statistics.aggregate(summary, ["method"], metrics)).iloc[:, 3:]


def coverage(values, truth):
    low, high = statistics.interval(values)
    return np.mean((low <= truth) & (truth <= high))


def test_the_interquartile_mean_ignores_the_tails():
    assert statistics.interquartile_mean([-1000, 1, 2, 3, 4, 5, 6, 1000]) == 3.5


def test_the_interval_covers_the_truth_at_any_number_of_normal_seeds():
    rng = np.random.default_rng(0)
    for seeds in [*range(2, 41), 64]:
        assert 0.93 <= coverage(rng.normal(size=(seeds, 5000)), 0) <= 0.99, seeds


@pytest.mark.parametrize("seeds", [8, 12, 16, 64])
def test_the_interval_holds_up_when_seeds_are_skewed_or_collapse(seeds):
    rng = np.random.default_rng(seeds)
    # An exponential's quantile is -ln(1 - p), and this is its mean from 1/4 to 3/4.
    truth = 1 + 1.5 * np.log(4 / 3) - 0.5 * np.log(4)
    assert coverage(rng.exponential(size=(seeds, 5000)), truth) >= 0.93
    for collapsed in (0.3, 0.4, 0.5):
        assert coverage(rng.random((seeds, 5000)) > collapsed, 2 * (0.75 - collapsed)) >= 0.91


def test_three_seeds_have_students_interval():
    np.testing.assert_allclose(statistics.interval([4, 5, 6]), [5 - 2.48414, 5 + 2.48414], atol=1e-5)


@pytest.mark.parametrize("seeds", [2, 5, 7, 16])
def test_each_point_of_a_curve_has_its_own_interval(seeds):
    curve = np.column_stack([np.arange(seeds), np.full(seeds, 0.1), np.full(seeds, np.inf), np.arange(seeds)])
    curve[0, 3] = np.nan
    expected = [statistics.interval(np.arange(seeds)), [0.1, 0.1], [np.inf, np.inf], [np.nan, np.nan]]
    np.testing.assert_allclose(np.transpose(statistics.interval(curve)), expected)


def test_an_interval_stops_at_what_is_possible():
    assert shown(runs(receiver_regret=[0.1, 0.3]), "receiver_regret")["95% interval"][0] == "[0.000, 1.471]"
    assert shown(runs(honesty=[0.7, 0.9]), "honesty")["95% interval"][0] == "[0.000, 1.000]"
    assert shown(runs(accuracy=[70, 72]), "accuracy")["95% interval"][0] == "[58.29, 83.71]"


def test_the_table_counts_diverged_runs_and_leaves_them_out():
    summary = pd.DataFrame(
        {"method": list("aaab"), "status": ["ok", "diverged", "ok", "ok"], "score": [1, np.nan, 3, 7]}
    )
    assert statistics.readable(statistics.aggregate(summary, ["method"], ["score"])).values.tolist() == [
        ["a", "3", "1", "2.000", "[-10.706, 14.706]", "1.000"],
        ["b", "1", "0", "7.000", "-", "7.000"],
    ]


def test_text_stays_text_in_csv(tmp_path):
    frame = pd.DataFrame({"=key": ["=1+1", "@x", "'quoted", "NA", "a,b"], "number": [-1.5, 2, 3, 4, 5]})
    path = write_csv(tmp_path / "table.csv", frame)
    assert path.read_text().splitlines()[:3] == ["'=key,number", "'=1+1,-1.5", "'@x,2.0"]
    pd.testing.assert_frame_equal(read_csv(path), frame)


def test_a_run_that_never_arrives_counts_as_the_slowest():
    def row(steps):
        table = statistics.aggregate(runs(steps=steps), ["method"], ["steps"], {"steps": COST})
        return table.iloc[0][["steps", "low", "high", "worst"]].tolist()

    assert row([1, 2, 3, np.inf]) == [2.5, 0, np.inf, np.inf]
    assert row([np.inf] * 3) == [np.inf] * 4
    mean, low, high, worst = row([*range(1, 32), np.inf])
    assert 1 < low < mean < high < 32 < worst


@pytest.mark.parametrize(
    ("name", "worst"),
    [
        *[(name, 0.1) for name in ("score", "receiver_1_return", "honesty", "optimum_share")],
        *[(name, 0.7) for name in ("receiver_regret", "return_error", "log_loss", "violation")],
    ],
)
def test_the_worst_seed_is_at_the_metrics_bad_end(name, worst):
    assert statistics.aggregate(runs(**{name: [0.2, 0.7, 0.1]}), ["method"], [name])["worst"][0] == worst


@pytest.mark.parametrize("name", ["episode_length", "steps_without_error", "time_to_return"])
def test_a_metric_of_unknown_direction_has_a_range_and_no_worst_seed(name):
    summary = runs(**{name: [2, 7, 1]})
    assert np.isnan(statistics.aggregate(summary, ["method"], [name])["worst"][0])
    assert list(shown(summary, name)) == [name, "95% interval", "range of seeds"]
    assert shown(summary, name)["range of seeds"][0] == "1.000 to 7.000"


def test_a_table_shows_both_ends_of_a_bracket_and_nothing_that_was_not_measured():
    summary = runs(
        method=np.repeat(["exact", "sampled", "memory", "partly"], 2),
        score=1.0,
        regret=[0.2, 0.2, 0.1, 0.1, np.nan, np.nan, 0.3, np.nan],
        regret_high=[np.nan, np.nan, 0.5, 0.5, *[np.nan] * 4],
    )
    assert shown(summary, "score", "regret")["regret"].tolist() == ["0.200", "0.100 to 0.500", "-", "-"]
    assert shown(summary, "regret").values.tolist() == [
        ["0.200", "[0.200, 0.200]", "0.200"],
        ["0.100 to 0.500", "[0.100, 0.500]", "0.100 to 0.500"],
        ["-", "-", "-"],
        ["-", "-", "-"],
    ]


def test_rounding_hides_nothing_and_each_metric_has_its_own_format():
    summary = runs(
        method=["a", "b"],
        score=[2e-5, 0],
        steps=[123456, 3],
        regret=[0.5, 0.0004],
        offset=[5000.25, 5000.75],
        optimum_share=[0.5, 0.0002],
        shared_reward=[0.5, 2],
    )
    assert shown(summary, *summary.columns[2:]).drop(columns="95% interval").values.tolist() == [
        ["2e-05", "2e-05", "123456", "0.500", "5000.25", "50.0%", "0.500"],
        ["0.000", "0.000", "3", "0.0004", "5000.75", "0.02%", "2.000"],
    ]
    assert shown(runs(optimum_share=[0.5, 0.5]), "optimum_share").values.tolist() == [
        ["50.0%", "[50.0%, 50.0%]", "50.0%"]
    ]
