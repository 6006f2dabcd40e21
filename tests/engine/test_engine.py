"""The engine alone, on a trainer that has nothing to do with signaling."""

import re
import threading
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmsg
from jaxmsg.engine import loop
from jaxmsg.engine.checkpoints import Checkpoints
from jaxmsg.engine.driver import Driver
from jaxmsg.engine.program import Hardware, Program, compile_to_fit
from jaxmsg.engine.sweep import Run, stack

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
    return Hardware(jax.devices(), memory, shared_memory=False, options={})


def test_a_sweep_too_large_for_memory_is_split_and_gives_the_same_results():
    runs = [Run(number, number, Growth(updates=3, size=10_000, rate=float(number))) for number in range(15)]
    assert compile_to_fit(runs, accelerator(10**9)).lanes == 8
    tight = accelerator(500_000)
    assert 1 < (program := compile_to_fit(runs, tight)).lanes < 8
    assert program.device_bytes <= tight.memory

    driver = Driver(runs, Checkpoints(Path("checkpoint")), tight, save_seconds=60)
    assert driver.train(threading.Event(), lambda event: None)
    assert [driver.finished[number].scores["score"][3] for number in range(15)] == [n**3 for n in range(15)]


def test_a_run_too_large_for_memory_is_refused():
    with pytest.raises(jaxmsg.InputError, match="does not fit"):
        compile_to_fit([Run(0, 0, Growth(size=10_000))], accelerator(1000))


def test_memory_does_not_depend_on_the_number_of_updates():
    short, long = (Program(Growth(updates=updates), jax.devices(), 1, {}) for updates in (10, 10**8))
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
def test_the_loop_lowers_for_cuda_and_tpu_with_no_host_callback(trainer, game, method, changes):
    trainers = stack([trainer(game, method, **changes)], 2)
    leaves, structure = jax.tree.flatten(trainers)

    def whole_run(leaves, seeds, marks):
        trainers = structure.unflatten(leaves)
        return loop.advance(trainers, loop.start(trainers, seeds), marks, 0, marks[-1]).scores

    arguments = leaves, np.zeros(2, np.uint32), np.arange(51, dtype=np.int32)
    module = jax.export.export(jax.jit(whole_run), platforms=["cuda", "tpu"])(*arguments).mlir_module()
    assert "stablehlo.while" in module
    assert not re.search(r"custom_call @\w*callback|stablehlo\.(outfeed|send)", module)
