"""A run's result depends on its seed and settings, and on nothing else.

Programs of different shapes may round differently, so they are compared before learning can magnify that.
"""

import socket
import subprocess
import sys

import pandas as pd
import pytest

import jaxmsg

METRICS = ["sender_return", "receiver_return", "receiver_regret"]
BRIEF = {"updates": 5, "obedience.threshold": 0.05}
THREE_RUNS = ("train", "recommendation-letter", "--seeds=3", "--out=out")
THREE_RUNS += tuple(f"--set={key}={value}" for key, value in BRIEF.items())


@pytest.fixture(scope="module")
def assert_same(tmp_path_factory):
    expected = jaxmsg.train("recommendation-letter", seeds=3, set=BRIEF, out=tmp_path_factory.mktemp("brief"))
    assert expected.summary["sender_return"].std() > 1e-3  # so that seeds cannot pass for each other
    return lambda: pd.testing.assert_frame_equal(
        jaxmsg.load("out").curves[METRICS], expected.curves[METRICS], rtol=0, atol=1e-4
    )


def test_a_seed_gives_the_same_result_alone_and_in_a_sweep(letter_sweep):
    alone = jaxmsg.train("recommendation-letter", seeds=[3], set={"obedience.threshold": 0.2}).summary
    assert alone[METRICS].iloc[0].tolist() == letter_sweep.summary[METRICS].iloc[-1].tolist()


@pytest.mark.slow
def test_vmapped_runs_follow_the_same_curves():
    how = {"seeds": 3, "set": {"updates": 5, "game.size": 2}}
    curves = [jaxmsg.train("reaching-goals", runs_per_device=count, **how).curves for count in (1, 2)]
    pd.testing.assert_frame_equal(*(each[METRICS] for each in curves), rtol=0, atol=0.1)


@pytest.mark.parametrize("devices", [1, pytest.param(4, marks=pytest.mark.slow)])
def test_the_number_of_devices_changes_nothing(assert_same, launch, devices):
    _, messages = launch(*THREE_RUNS, JAX_NUM_CPU_DEVICES=str(devices)).communicate(timeout=200)
    assert f"on {min(devices, 3)} x cpu" in messages
    assert_same()


@pytest.fixture
def port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


@pytest.mark.slow
def test_two_processes_with_unequal_cores_give_the_same_summary(assert_same, launch, port):
    job = (*THREE_RUNS, f"--coordinator=localhost:{port}", "--processes=2", "--save-seconds=0")
    processes = [launch(*job, f"--rank={rank}", JAX_NUM_CPU_DEVICES=str(rank + 1)) for rank in (0, 1)]
    (table, messages), (other_table, _) = (process.communicate(timeout=200) for process in processes)
    assert [process.returncode for process in processes] == [0, 0], messages
    assert "on 3 x cpu" in messages
    assert "sender_return" in table and "sender_return" not in other_table
    assert_same()


def run_pair(port, code):
    """Two processes that join, with JAX's patience at exit cut from five minutes to a second."""
    prelude = f"""
import functools, os, signal, sys, time, jax, jaxmsg
from jaxmsg.engine import hosts
jax.distributed.initialize = functools.partial(jax.distributed.initialize, shutdown_timeout_seconds=1)
jaxmsg.join_hosts("127.0.0.1:{port}", 2, int(sys.argv[1]))
"""
    command, pipes = [sys.executable, "-c", prelude + code], {"stderr": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([*command, rank], **pipes) for rank in "01"]
    try:
        return [(process.communicate(timeout=100)[1], process.returncode) for process in processes]
    finally:
        for process in processes:
            process.kill()


@pytest.mark.slow
def test_the_others_wait_for_a_leader_that_is_late_to_leave(port):
    assert [status for _, status in run_pair(port, "time.sleep(4 * hosts.leads())")] == [0, 0]


@pytest.mark.slow
def test_a_process_that_ends_early_stops_the_others(port):
    (messages, status), (_, early_status) = run_pair(port, "hosts.leads() and hosts.agree(1)")
    assert "another process has ended" in messages
    assert (status, early_status) == (1, 0)


@pytest.mark.slow
def test_sigterm_ends_a_process_that_has_joined(port):
    code = "time.sleep(1); os.kill(os.getpid(), signal.SIGTERM); time.sleep(5); sys.stderr.write('alive')"
    ended = run_pair(port, code)
    assert -15 in [status for _, status in ended]
    assert not any(messages.endswith("alive") for messages, _ in ended)
