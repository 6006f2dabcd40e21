"""Folders saved by every released format must keep opening. Never regenerate one.

`formats/N/NAME.zip` was written by the release of format N. It holds a sweep of four updates that is
`finished`, and the same sweep `stopped` after two.
"""

import json
import shutil
import zipfile
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

import jaxmsg

pytestmark = pytest.mark.usefixtures("unoptimised")

FORMATS = Path(__file__).parent / "formats"
ARCHIVES = sorted(FORMATS.glob("*/*.zip"))
STOPPED = [path for path in ARCHIVES if zipfile.Path(path, "stopped/config.json").exists()]

# Where an update has been corrected since, two more of them may differ by their step sizes.
DRIFT = {"1-infopg": 1e-3, "1-pg-two-receivers-memory": 3e-3}


def label(path):
    return f"{path.parent.name}-{path.stem}"


@pytest.mark.parametrize("archive", ARCHIVES, ids=label)
def test_a_finished_folder_opens_and_its_agents_earn_what_it_says(archive):
    shutil.unpack_archive(archive)
    written = pd.read_csv("finished/summary.csv")
    results = jaxmsg.load("finished")
    headline = results.config.reported[0]
    assert results.summary[headline].tolist() == written[headline].tolist()
    trainer, state = jaxmsg.restore(results, written["run"].iloc[-1])
    earned = jax.jit(lambda trainer, state: trainer.evaluate(state)[headline])(trainer, state)
    assert float(earned) == pytest.approx(written[headline].iloc[-1], rel=0.02)
    assert jaxmsg.resume("finished").summary[headline].tolist() == written[headline].tolist()


@pytest.mark.parametrize("archive", STOPPED, ids=label)
@pytest.mark.slow
def test_a_stopped_folder_goes_on_to_where_the_finished_one_ended(archive):
    shutil.unpack_archive(archive)
    finished, resumed = jaxmsg.load("finished"), jaxmsg.resume("stopped", progress=False)
    headline, early = finished.config.reported[0], finished.curves["update"] <= 2
    assert resumed.curves[headline][early].tolist() == finished.curves[headline][early].tolist()
    for run in finished.summary["run"]:
        then, now = finished.snapshot(run).state, resumed.snapshot(run).state
        assert now["step"] == 4
        for name in (name for name in then if name.endswith("parameters")):
            # Adam turns the rounding of a gradient near zero into a whole step, so a few entries may differ.
            assert np.quantile(np.abs(now[name] - then[name]), 0.8) < DRIFT.get(label(archive), 1e-4), name


def test_an_old_folder_exports_and_reports():
    shutil.unpack_archive(FORMATS / "1" / "letter.zip")
    results = jaxmsg.load("finished")
    (reported,) = results.summary["sender_return"]
    with np.load(results.export()[0]) as arrays:
        hired = np.einsum("sm,sm->s", arrays["scheme"], arrays["policy"][..., 1])
    assert hired @ [2 / 3, 1 / 3] == pytest.approx(reported)
    assert f"{reported:.3f}" in jaxmsg.report(results).read_text()


def test_format_1s_honesty_is_the_receivers_accuracy_and_its_shares_are_put_right():
    shutil.unpack_archive(FORMATS / "1" / "direct-game-file.zip")
    written, before = pd.read_csv("finished/summary.csv"), Path("finished/config.json").read_text()
    results = jaxmsg.load("finished")
    assert results.summary["receiver_accuracy"].tolist() == written["honesty"].tolist()
    assert results.summary["honesty"].isna().all() and results.curves["honesty"].isna().all()
    optima = np.array([0.6, 0.6, 0.5, 0.5])  # with thresholds of 0 and 0.1
    np.testing.assert_allclose(results.summary["optimum_share"], written["sender_return"] / optima, rtol=1e-5)
    assert Path("finished/config.json").read_text() == before

    resumed = jaxmsg.resume("stopped")  # whose first two runs had finished
    np.testing.assert_allclose(
        resumed.curves["receiver_accuracy"], results.curves["receiver_accuracy"], atol=1e-4
    )
    assert resumed.summary["honesty"].isna().tolist() == [True, True, False, False]
    assert json.loads(Path("stopped/config.json").read_text())["format"] == 2


def test_format_1s_regret_of_a_receiver_with_memory_was_memoryless():
    shutil.unpack_archive(FORMATS / "1" / "pg-two-receivers-memory.zip")
    written, summary = pd.read_csv("finished/summary.csv"), jaxmsg.load("finished").summary
    assert summary["receiver_regret_memoryless"].tolist() == written["receiver_regret"].tolist()
    assert summary[["receiver_regret", "receiver_regret_high"]].isna().all(axis=None)


def test_format_1s_game_file_stays_the_game_that_was_trained():
    shutil.unpack_archive(FORMATS / "1" / "direct-game-file.zip")
    config = json.loads(Path("finished/config.json").read_text())
    config["game"]["tables"] |= {"states": ["guilty", "Guilty"], "receiver_reward": [["1 1/2", 0], [0, 1]]}
    Path("finished/config.json").write_text(json.dumps(config))
    assert jaxmsg.restore("finished")[0].game.receiver_reward[0, 0] == 11 / 2
