import numpy as np
import pytest

from jaxmsg.core.trainer import ReferenceReturns
from jaxmsg.exact import persuasion
from jaxmsg.results.records import share_columns


@pytest.mark.parametrize("method", ["sgoc", "pgoc", "direct"])
@pytest.mark.parametrize(("threshold", "margin"), [(0, 0), (0.2, 0), (0, 0.25), (0.1, 0.5)])
def test_the_share_runs_from_silence_to_the_constrained_optimum(trainer, method, threshold, margin):
    keys = {"obedience__threshold": threshold, "obedience__margin": margin}
    found = trainer("recommendation-letter", method, **keys).reference_returns()
    best = share_columns(found, (2 / 3 - threshold) / (1 + margin))
    assert (best["optimum_share"], best["random_return"]) == pytest.approx((1, 0.5))
    assert best["optimum_constrained"] == bool(threshold or margin)
    assert share_columns(found, 0)["optimum_share"] == 0


@pytest.mark.parametrize(
    ("method", "keys", "optimum"),
    [
        ("sg", {"obedience__threshold": 0.2}, 2 / 3),
        ("sgoc", {"obedience__threshold": 0.2, "obedience__weight": 0}, 2 / 3),
        ("sgoc", {"obedience__threshold": 0.4}, None),
        ("direct", {"obedience__margin": 2}, None),
        ("sgoc", {"obedience__form": "sampled"}, None),
        ("sgoc", {"obedience__handler": "stringent"}, None),
    ],
)
def test_constraints_that_are_off_or_have_no_optimum(trainer, method, keys, optimum):
    columns = share_columns(trainer("recommendation-letter", method, **keys).reference_returns(), 0.5)
    assert columns.get("optimum") == pytest.approx(optimum)
    assert ("optimum_share" in columns) == (optimum is not None)


@pytest.mark.parametrize("whole_entries", [0, 15_000])
def test_a_threshold_is_per_step(trainer, prosecutor, whole_entries, monkeypatch, tmp_path):
    monkeypatch.setenv("JAXMSG_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(persuasion, "_MOST_WHOLE_ENTRIES", whole_entries)
    repeated = prosecutor | {"horizon": 5, "transition": [[[0.7, 0.3]] * 2] * 2}
    found = trainer(repeated, "direct", obedience__threshold=0.1, obedience__margin=0.25).reference_returns()
    assert found.optimum == pytest.approx(5 * (0.6 - 0.1) / 1.25, rel=1e-3)


def test_where_silence_is_unknown_shares_are_measured_from_random_play():
    columns = share_columns(ReferenceReturns(1.0, 3.0, True), 2.0)
    assert columns["optimum_share"] == 0.5 and np.isnan(columns["silent_return"])


def test_no_share_where_the_optimum_is_the_start():
    assert np.isnan(share_columns(ReferenceReturns(0.5, 0.3, True, silent=0.3), 0.3)["optimum_share"])
