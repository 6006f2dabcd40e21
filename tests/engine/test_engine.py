"""The engine alone, on a trainer that has nothing to do with signaling."""

import re
import threading
import tracemalloc
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmsg
from jaxmsg.engine import loop
from jaxmsg.engine.checkpoints import Checkpoints
from jaxmsg.engine.driver import Driver
from jaxmsg.engine.hardware import Hardware, compile_to_fit
from jaxmsg.engine.program import Program
from jaxmsg.engine.sweep import Run, Trainers, shared_arrays, stack, without

TRACES = []


class Growth(jaxmsg.Trainer):
    rate: float = jaxmsg.setting(2.0, "growth in an update")
    size: int = jaxmsg.setting(1, "length of the state")

    @property
    def steps_per_update(self):
        return 10

    def init(self, key):
        return {"amount": jnp.ones(self.size), "luck": jax.random.uniform(key)}

    def update(self, state):
        TRACES.append(self.size)
        return state | {"amount": state["amount"] * self.rate}, {"before": state["amount"][0]}

    def evaluate(self, state):
        return {"score": state["amount"][0], "luck": state["luck"]}


def test_curves_hold_scores_and_means_between_them():
    curves = jaxmsg.train(Growth(updates=5, evaluations=2), seeds=1).curves
    assert curves["update"].tolist() == [0, 2, 5]
    assert curves["env_steps"].tolist() == [0, 20, 50]
    assert curves["score"].tolist() == [1, 4, 32]
    np.testing.assert_allclose(curves["before"], [np.nan, (1 + 2) / 2, (4 + 8 + 16) / 3])


def test_a_numeric_sweep_is_traced_once_for_each_static_setting():
    TRACES.clear()
    summary = jaxmsg.train(Growth(updates=2), seeds=3, sweep={"rate": [1, 2, 3], "size": [5, 6]}).summary
    assert TRACES == [5, 6]
    assert (summary["score"] == summary["rate"] ** 2).all()
    assert summary.groupby("seed")["luck"].nunique().tolist() == [1, 1, 1]
    assert summary["luck"].nunique() == 3


def test_a_diverged_run_is_counted_and_harms_no_other():
    results = jaxmsg.train(Growth(updates=3), seeds=1, sweep={"rate": [1e30, 2]})
    assert results.summary["status"].tolist() == ["diverged", "ok"]
    np.testing.assert_array_equal(results.summary["score"], [np.nan, 8])
    assert results.table()["diverged"].tolist() == [1, 0]


def accelerator(memory):
    return Hardware(jax.devices(), 10**12, memory)


def test_a_sweep_too_large_for_memory_is_split_and_gives_the_same_results():
    runs = [Run(number, number, Growth(updates=3, size=10_000, rate=float(number))) for number in range(15)]
    assert compile_to_fit(runs, accelerator(10**9)).runs_per_device == 8
    tight = accelerator(250_000)
    assert 1 < (program := compile_to_fit(runs, tight)).runs_per_device < 8
    assert program.device_bytes <= tight.device_memory

    driver = Driver(runs, Checkpoints(Path("checkpoint")), tight, save_seconds=60)
    assert driver.train(threading.Event(), lambda event: None)
    assert [driver.finished[number].scores["score"][3] for number in range(15)] == [n**3 for n in range(15)]


def test_a_donated_state_is_counted_once():
    program = Program([Growth(size=10**6)], jax.devices(), 1, {})
    scratch = program.advance.memory_analysis().temp_size_in_bytes
    assert 4e6 < program.device_bytes - scratch < 5e6


def test_a_wave_fits_the_hosts_memory_too():
    runs = [Run(seed, seed, Growth(size=10**6)) for seed in range(16)]
    assert compile_to_fit(runs, Hardware(jax.devices(), 10**8, 10**12)).width == 6


@pytest.mark.parametrize(("asked", "seeds", "at_once"), [(None, 8, 2), (4, 8, 8), (3, 8, 4), (100, 5, 5)])
def test_runs_per_device_bounds_a_wave(capsys, asked, seeds, at_once):
    results = jaxmsg.train(Growth(updates=3), seeds=seeds, runs_per_device=asked)
    assert f"{seeds} runs, {at_once} at a time" in capsys.readouterr().err
    assert results.summary["score"].tolist() == [8] * seeds
    assert results.config.runs_per_device == asked


def test_runs_per_device_must_be_positive():
    with pytest.raises(jaxmsg.InputError, match="runs_per_device: must be greater than or equal to 1"):
        jaxmsg.train(Growth(), runs_per_device=0)


class Reader(Growth):
    data: jax.Array
    own: jax.Array

    def update(self, state):
        return state | {"amount": self.data[self.own[0]][None]}, {}


def test_a_data_set_is_held_once_and_each_run_keeps_its_own_arrays():
    data = np.arange(10**6, dtype=np.float32)
    runs = [
        Run(n, n, Reader(updates=1, data=data.copy() if n < 2 else data, own=np.array([n])))
        for n in range(64)
    ]
    tracemalloc.start()
    driver = Driver(runs, Checkpoints(Path("checkpoint")), accelerator(2 * data.nbytes), save_seconds=60)
    driver.train(threading.Event(), (events := []).append)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert events[0].width == 64
    assert peak < 20 * data.nbytes
    assert [driver.finished[number].scores["score"][1] for number in range(64)] == list(range(64))


@pytest.fixture
def memory_runs_out(monkeypatch):
    """A wave of over `most` runs fails in its third update. Gives each block's width and first update."""

    def install(most):
        blocks, build = [], Program.__init__

        def init(program, *arguments):
            build(program, *arguments)
            advance = program.advance

            def limited(trainers, carry, marks, done, until):
                blocks.append((program.width, int(done)))
                carry = advance(trainers, carry, marks, done, until)  # which consumes the old carry
                if program.width > most and done == 2:
                    raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: while allocating 9 bytes")
                return carry

            limited.memory_analysis, program.advance = advance.memory_analysis, limited

        monkeypatch.setattr(Program, "__init__", init)
        monkeypatch.setattr("jaxmsg.engine.driver._BLOCK_SECONDS", 0)
        return blocks

    return install


@pytest.mark.parametrize(("save_seconds", "saved"), [(0, 2), (60, 0)])
def test_running_out_of_memory_splits_the_wave_and_goes_on(memory_runs_out, save_seconds, saved):
    blocks = memory_runs_out(most=4)
    runs = [Run(number, number, Growth(updates=4, rate=float(number))) for number in range(8)]
    driver = Driver(runs, Checkpoints(Path("checkpoint")), accelerator(10**9), save_seconds)
    assert driver.train(threading.Event(), (events := []).append)
    assert blocks == [(8, 0), (8, 1), (8, 2), *[(4, done) for done in range(saved, 4)] * 2]
    assert [driver.finished[number].scores["score"][4] for number in range(8)] == [n**4 for n in range(8)]
    assert sum(getattr(event, "env_steps", 0) for event in events) == 8 * 4 * 10


def test_runs_that_wait_after_a_split_keep_their_checkpoint(memory_runs_out):
    blocks, stop = memory_runs_out(most=4), threading.Event()
    runs = [Run(number, number, Growth(updates=9)) for number in range(8)]
    driver = Driver(runs, Checkpoints(Path("checkpoint")), accelerator(10**9), save_seconds=0)
    assert not driver.train(stop, lambda event: (4, 6) in blocks and stop.set())
    assert Driver(runs, Checkpoints(Path("checkpoint")), accelerator(10**9), 0).env_steps_done == 40 * (7 + 2)


def test_running_out_of_memory_with_one_run_is_one_line(memory_runs_out):
    memory_runs_out(most=0)
    with pytest.raises(jaxmsg.InputError, match="one run does not fit"):
        jaxmsg.train(Growth(updates=4), seeds=4, runs_per_device=2)


def test_a_run_too_large_for_memory_is_refused():
    with pytest.raises(jaxmsg.InputError, match="does not fit"):
        compile_to_fit([Run(0, 0, Growth(size=10_000))], accelerator(1000))


def test_memory_does_not_depend_on_the_number_of_updates():
    short, long = (Program([Growth(updates=updates)], jax.devices(), 1, {}) for updates in (10, 10**8))
    assert short.device_bytes == long.device_bytes


def test_deterministic_operations_reach_the_compiler():
    assert Hardware.detect(deterministic=True).options == {"xla_gpu_deterministic_ops": True}
    assert jaxmsg.train(Growth(updates=1), seeds=1, deterministic=True).config.deterministic


@pytest.mark.parametrize(
    ("game", "method", "changes"),
    [
        ("reaching-goals", "sgoc", {}),
        ("reaching-goals", "sgoc", {"game.size": 15, "game.receivers": 2, "sender.estimator": "gumbel"}),
        ("reaching-goals", "sgoc", {"receiver.memory": 8}),
        ("multi-step-mnist", "dial", {"agent.shared": False}),
        ("referential", "advising", {}),
        ("pistonball", "infopg", {"game.faulty": 2}),
        ("stag-hunt", "rfm", {"teachers.source": "script"}),
    ],
)
@pytest.mark.slow
def test_the_loop_lowers_for_cuda_and_tpu_with_no_host_callback(trainer, game, method, changes):
    shared = shared_arrays([built := trainer(game, method, **changes)])
    leaves, structure = jax.tree.flatten(Trainers(stack([without(built, shared)], 2), shared))

    def whole_run(leaves, seeds, marks):
        trainers = structure.unflatten(leaves)
        return loop.advance(trainers, loop.start(trainers, seeds), marks, 0, marks[-1]).scores

    arguments = leaves, np.zeros(2, np.uint32), np.arange(51, dtype=np.int32)
    module = jax.export.export(jax.jit(whole_run), platforms=["cuda", "tpu"])(*arguments).mlir_module()
    assert "stablehlo.while" in module
    assert not re.search(r"custom_call @\w*callback|stablehlo\.(outfeed|send)", module)
