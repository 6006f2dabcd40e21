import numpy as np
import pandas as pd

from jaxmsg.results import statistics
from jaxmsg.results.csv_files import read_csv, write_csv


def test_the_interquartile_mean_ignores_the_tails():
    assert statistics.interquartile_mean([-1000, 1, 2, 3, 4, 5, 6, 1000]) == 3.5


def test_the_interval_covers_the_truth_about_95_times_in_100():
    low, high = statistics.interval(np.random.default_rng(0).normal(size=(32, 200)))
    assert 0.88 <= np.mean((low < 0) & (high > 0)) <= 0.99


def test_the_table_counts_diverged_runs_and_leaves_them_out():
    summary = pd.DataFrame(
        {"method": list("aaab"), "status": ["ok", "diverged", "ok", "ok"], "score": [1, np.nan, 3, 7]}
    )
    assert statistics.readable(statistics.aggregate(summary, ["method"], ["score"])).values.tolist() == [
        ["a", "3", "1", "2.000", "[1.000, 3.000]", "1.000"],
        ["b", "1", "0", "7.000", "-", "7.000"],
    ]


def test_text_stays_text_in_csv(tmp_path):
    frame = pd.DataFrame({"=key": ["=1+1", "@x", "'quoted", "NA", "a,b"], "number": [-1.5, 2, 3, 4, 5]})
    path = write_csv(tmp_path / "table.csv", frame)
    assert path.read_text().splitlines()[:3] == ["'=key,number", "'=1+1,-1.5", "'@x,2.0"]
    pd.testing.assert_frame_equal(read_csv(path), frame)


def test_a_run_that_never_arrives_counts_as_the_slowest():
    runs = pd.DataFrame({"method": "a", "status": "ok", "steps": [1, 2, 3, np.inf]})
    row = statistics.aggregate(runs, ["method"], ["steps"], costs=["steps"]).iloc[0]
    assert row[["steps", "low", "high", "worst"]].tolist() == [2.5, 1, np.inf, np.inf]
