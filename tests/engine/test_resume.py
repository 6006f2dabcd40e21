import errno
import os
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxmsg
from jaxmsg.core.errors import Interrupted
from jaxmsg.engine import checkpoints, driver

SWEEP = {"seeds": 4, "sweep": {"obedience.threshold": [0.05, 0.2]}, "out": "out", "save_seconds": 0}
COMMAND = ("train", "recommendation-letter", "--seeds=4", "--sweep=obedience.threshold=0.05,0.2", "--out=out")


def assert_unbroken(results, letter_sweep):
    pd.testing.assert_frame_equal(results.curves, letter_sweep.curves, check_exact=True)
    for run in ("sgoc-0-seed0", "sgoc-1-seed3"):
        np.testing.assert_equal(results.snapshot(run).state, letter_sweep.snapshot(run).state)


def wait_for(pattern, process):
    deadline = time.monotonic() + 200
    while not list(Path("out").glob(pattern)):
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.001)


@pytest.fixture
def on_save(monkeypatch):
    """Short blocks, and `action` in place of the sixth write: two of them in the first wave's middle."""

    def install(action):
        real, count = checkpoints._checkpointer, iter(range(1, 1000))
        monkeypatch.setattr(driver, "_BLOCK_SECONDS", 0.002)
        monkeypatch.setattr(checkpoints, "_checkpointer", lambda: (next(count) == 6 and action()) or real())

    return install


@pytest.fixture
def stopped(on_save, monkeypatch):
    on_save(lambda: os.kill(os.getpid(), signal.SIGINT))
    with pytest.raises(Interrupted, match="jaxmsg resume out"):
        jaxmsg.train("recommendation-letter", **SWEEP)
    monkeypatch.setattr(driver, "_BLOCK_SECONDS", 1)
    return sorted(Path("out/checkpoint").glob("*-running"))


def test_ctrl_c_saves_and_resume_gives_the_unbroken_result(stopped, letter_sweep):
    assert len(stopped) == 2
    with pytest.raises(jaxmsg.InputError, match="unfinished"):
        jaxmsg.load("out")
    assert_unbroken(jaxmsg.resume("out"), letter_sweep)
    assert not list(Path("out/checkpoint").glob("*-running"))


def test_a_damaged_newest_checkpoint_falls_back_on_the_one_before(stopped, letter_sweep, caplog):
    for data in stopped[-1].rglob("d/*"):
        data.write_bytes(data.read_bytes()[:-200] + bytes(200))
    ((older, _),) = checkpoints.Checkpoints(Path("out/checkpoint")).read()
    assert f"{stopped[-1].name} is damaged" in caplog.text
    assert older[0].done > 0
    assert_unbroken(jaxmsg.resume("out"), letter_sweep)


def test_a_full_disk_loses_no_earlier_checkpoint(on_save, letter_sweep):
    def fill():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    on_save(fill)
    with pytest.raises(OSError, match=r"the disk is full.*jaxmsg resume out"):
        jaxmsg.train("recommendation-letter", **SWEEP)
    assert len(list(checkpoints.Checkpoints(Path("out/checkpoint")).read())) == 2
    assert_unbroken(jaxmsg.resume("out"), letter_sweep)


@pytest.mark.slow
def test_kill_in_the_middle_of_a_save(launch, letter_sweep):
    process = launch(*COMMAND, "--save-seconds=0")
    wait_for("checkpoint/*-finished", process)
    wait_for("checkpoint/unfinished/*", process)
    process.kill()
    process.wait()
    assert not Path("out/summary.csv").exists()
    assert_unbroken(jaxmsg.resume("out"), letter_sweep)


@pytest.mark.slow
def test_a_second_writer_is_refused_and_sigterm_says_how_to_resume(launch):
    process = launch(*COMMAND, "--set=updates=100000000", "--save-seconds=0")
    wait_for("checkpoint/*-running", process)
    with pytest.raises(jaxmsg.InputError, match="another process is writing"):
        jaxmsg.resume("out")
    process.terminate()
    _, messages = process.communicate(timeout=60)
    assert messages.splitlines()[-1] == "Stopped and saved. To go on: jaxmsg resume out"
    assert process.returncode == 130


def test_resuming_a_finished_sweep_changes_no_result(letter_sweep):
    shutil.copytree(letter_sweep.path, "out")
    pd.testing.assert_frame_equal(jaxmsg.resume("out").summary, letter_sweep.summary)


@pytest.mark.slow
def test_a_changed_game_file_cannot_be_resumed(root):
    shutil.copy(root / "examples" / "fishery.py", "game.py")
    jaxmsg.train("game.py:Fishery", "silent", 1, set={"updates": 1, "episodes": 2}, out="out")
    Path("game.py").write_text(Path("game.py").read_text().replace("horizon=30", "horizon=3"))
    with pytest.raises(jaxmsg.InputError, match="has changed since training"):
        jaxmsg.resume("out")
    assert len(jaxmsg.load("out").export()) == 1
