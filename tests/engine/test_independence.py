"""A run's result depends on its seed and settings, and on nothing else."""

import socket
import threading
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest

import jaxmsg
from jaxmsg import presets
from jaxmsg.engine.checkpoints import Checkpoints
from jaxmsg.engine.driver import Driver
from jaxmsg.engine.program import Hardware
from jaxmsg.engine.sweep import Run

METRICS = ["sender_return", "receiver_return", "receiver_regret", "honesty"]
THREE_RUNS = ("train", "recommendation-letter", "--seeds=3", "--set=obedience.threshold=0.05", "--out=out")


def test_a_seed_gives_the_same_result_alone_and_in_a_sweep(letter_sweep):
    alone = jaxmsg.train("recommendation-letter", seeds=[3], set={"obedience.threshold": 0.2}).summary
    assert alone[METRICS].iloc[0].tolist() == letter_sweep.summary[METRICS].iloc[-1].tolist()


def test_vmapped_runs_follow_the_same_curves():
    trainer = presets.subject("reaching-goals").trainer("sgoc", {"updates": 5, "game.size": 2})
    runs, curves = [Run(seed, seed, trainer) for seed in range(3)], []
    for shared_memory in (True, False):
        hardware = Hardware(jax.devices(), 10**10, shared_memory, {})
        driver = Driver(runs, Checkpoints(Path(str(shared_memory))), hardware, 60)
        driver.train(threading.Event(), lambda event: None)
        curves.append([driver.finished[seed].scores["sender_return"][:6] for seed in range(3)])
    np.testing.assert_allclose(*curves, atol=0.1)


def assert_same(letter_sweep):
    summary = jaxmsg.load("out").summary
    pd.testing.assert_frame_equal(summary[METRICS], letter_sweep.summary[METRICS][:3], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("devices", [1, 4])
def test_the_number_of_devices_changes_nothing(letter_sweep, launch, devices):
    _, messages = launch(*THREE_RUNS, JAX_NUM_CPU_DEVICES=str(devices)).communicate(timeout=200)
    assert f"on {min(devices, 3)} x cpu" in messages
    assert_same(letter_sweep)


def test_two_processes_give_the_same_summary(letter_sweep, launch):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        job = (f"--coordinator=127.0.0.1:{free.getsockname()[1]}", "--processes=2", "--save-seconds=0")
    processes = [launch(*THREE_RUNS, *job, f"--rank={rank}", JAX_NUM_CPU_DEVICES="1") for rank in (0, 1)]
    (table, messages), (other_table, _) = (process.communicate(timeout=200) for process in processes)
    assert [process.returncode for process in processes] == [0, 0], messages
    assert "on 2 x cpu" in messages
    assert "sender_return" in table and "sender_return" not in other_table
    assert_same(letter_sweep)
