"""Parts from outside the package, and the two receivers that know the game."""

import ast
import re
import runpy
import shutil
from pathlib import Path

import flax.linen as nn
import jax
import numpy as np
import optax
import pandas as pd
import pytest

import jaxmsg
from jaxmsg.cli.main import main
from jaxmsg.core import parts
from jaxmsg.core.keys import values
from jaxmsg.exact.tables import tabulate

pytestmark = pytest.mark.usefixtures("unoptimised")

LETTER, KEY = "recommendation-letter", jax.random.PRNGKey(0)
SHORT = {"episodes": 512, "updates": 1000, "evaluations": 1, "obedience.threshold": 0.1}
EXAMPLES = {
    "obedience.handler": "pid.py:PID",
    "obedience.form": "outside_option.py:OutsideOption",
    "sender.estimator": "resampling.py:Resampling",
    "receiver.kind": "q_learner.py:QLearner",
}


@pytest.mark.parametrize("example", EXAMPLES.values())
def test_an_example_is_short_and_uses_only_public_names(root, example):
    text = (root / "examples" / example.partition(":")[0]).read_text()
    assert len(text.splitlines()) <= 30
    assert "from jaxmsg" not in text and set(re.findall(r"\bjaxmsg\.(\w+)", text)) <= set(jaxmsg.__all__)
    assert not [
        node for node in ast.walk(ast.parse(text)) if re.match(r"_(?!replace)", getattr(node, "attr", ""))
    ]


def test_four_outside_parts_learn_together_and_their_run_reopens(root):
    folder = Path(shutil.copytree(root / "examples", "mine"))
    keys = SHORT | {key: f"mine/{example}" for key, example in EXAMPLES.items()} | {"obedience.derivative": 2}
    assert (
        main(
            [
                "train",
                LETTER,
                "--method=direct",
                "--seeds=2",
                "--out=out",
                *(f"--set={key}={value}" for key, value in keys.items()),
            ]
        )
        == 0
    )
    summary = jaxmsg.load("out").summary
    np.testing.assert_allclose(summary["sender_return"], 2 / 3 - 0.1, atol=0.02)

    parts._registered.clear()  # as in a new process
    trainer, state = jaxmsg.restore("out")
    assert trainer.obedience.handler.derivative == 2
    assert state.sender.handler.any()
    assert trainer.evaluate(state)["sender_return"] == pytest.approx(summary["sender_return"][0], abs=1e-5)
    (folder / "pid.py").write_text((folder / "pid.py").read_text() + "\n# edited")
    with pytest.raises(jaxmsg.InputError, match=r"pid\.py has changed since training"):
        jaxmsg.resume("out")


def test_pid_with_no_extra_gains_is_dual(root):
    pid = runpy.run_path(root / "examples" / "pid.py")["PID"]
    sweep = {"obedience.handler": ["dual", pid(proportional=0.0)], "obedience.derivative": [0, 5]}
    results = jaxmsg.train(LETTER, "direct", 1, set=SHORT | {"updates": 60}, sweep=sweep)
    rows = results.summary.set_index(list(sweep))["sender_return"]
    assert list(rows.index) == [("dual", "any"), ("PID", 0), ("PID", 5)]
    assert rows.iloc[1] == pytest.approx(rows.iloc[0], abs=1e-5) != rows.iloc[2]


@pytest.mark.slow
def test_a_flax_module_and_an_optax_optimiser_take_the_place_of_ours():
    torso = nn.Sequential([nn.Dense(16), nn.LayerNorm(), nn.tanh])
    # The mask needs the network's real tree of parameters.
    masked = optax.adamw(5e-3, mask=lambda tree: jax.tree.map(lambda leaf: leaf.ndim > 1, tree))
    keys = {"sender.network": torso, "receiver.network": torso}
    results = jaxmsg.train(LETTER, "honest", 2, set=SHORT | keys | {"receiver.optimiser": masked})
    np.testing.assert_allclose(results.summary["receiver_return"], 1 / 3, atol=0.02)

    saved = results.config.settings[0].values
    parts._registered.clear()
    with pytest.raises(jaxmsg.InputError, match=r"first call jaxmsg\.register"):
        jaxmsg.restore(results)
    jaxmsg.register(torso, saved["receiver.network"])
    jaxmsg.register(masked, saved["receiver.optimiser"])
    trainer, state = jaxmsg.restore(results)
    assert trainer.evaluate(state)["receiver_return"] == pytest.approx(1 / 3, abs=0.02)


@pytest.mark.parametrize(
    ("game", "method", "group", "weights"),
    [
        (LETTER, "sgoc", "sender", lambda state: state.sender.policy),
        ("relay", "adv-infopg", "agent", lambda state: state.weights),
    ],
)
def test_a_function_of_the_learning_rate_gets_our_schedule_and_the_parameters(
    trainer, game, method, group, weights
):
    def decay_alone(rate):
        return optax.chain(optax.set_to_zero(), optax.add_decayed_weights(1.0), optax.scale(-rate))

    built = trainer(
        game, method, episodes=4, **{f"{group}.optimiser": decay_alone, f"{group}.learning_rate": 0.25}
    )
    before, after = jax.jit(lambda built: [(state := built.init(KEY)), built.update(state)[0]])(built)
    np.testing.assert_allclose(weights(after).parameters, 0.75 * weights(before).parameters, rtol=1e-6)


def test_what_a_part_sets_beats_the_games_defaults_and_other_parts_keys_rest(trainer):
    class Patient(jaxmsg.ActorCriticReceiver):
        discount: float = 0.5

    assert trainer("reaching-goals", "sgoc", receiver__kind=Patient).receiver.discount == 0.5
    assert (
        trainer("reaching-goals", "sgoc", receiver__kind=jaxmsg.BestResponder(discount=0.0)).receiver.discount
        == 0
    )
    exact = values(trainer("reaching-goals", "sgoc", receiver__kind="Quantal", receiver__width=3))
    assert (exact["receiver.kind"], exact["receiver.discount"], "receiver.width" in exact) == (
        "quantal",
        0.1,
        False,
    )


class Clashing(jaxmsg.Penalty):
    weight: float = 1.0


class Flat(jaxmsg.Estimator):
    def gradient(self, inputs, key):
        return inputs.values.mean(axis=0)


class Failing(jaxmsg.Handler):
    def update(self, inputs, state, multipliers):
        return inputs.slacks


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"obedience.handler": "duel"}, "obedience.handler: unknown handler 'duel'; did you mean 'dual'"),
        ({"obedience.handler": jaxmsg.Marginal()}, "Marginal is not a subclass of jaxmsg.Handler"),
        ({"obedience.handler": jaxmsg.Handler}, "Handler could not be created"),
        ({"obedience.handler": Clashing}, "Clashing has a field that would be a second obedience.weight"),
        ({"obedience.handler": "nowhere.py:PID"}, "No such file"),
        ({"obedience.derivative": 1}, "unknown key 'obedience.derivative'"),
        ({"sender.estimator": Flat}, r"Flat.gradient must give an array of shape \(576, 9\), not \(9,\)"),
        ({"obedience.handler": Failing}, r"no attribute 'slacks' \(test_own_parts.py, line \d+\)"),
        ({"sender.temperature": 0}, "must be greater than 0"),
        ({"receiver.kind": "best", "game.receivers": 2}, "needs a finite game with one receiver"),
        ({"receiver.kind": "best", "sender.estimator": "gumbel"}, "cannot be differentiated"),
    ],
)
def test_a_wrong_part_is_one_line(keys, cause):
    with pytest.raises(jaxmsg.InputError, match=cause):
        jaxmsg.train("reaching-goals", set=keys)


def test_a_receiver_that_gives_no_probabilities_gets_no_score(trainer):
    class Logits(jaxmsg.Receiver):
        def init(self, key, layout):
            return jax.numpy.full((layout.observations, layout.signals, layout.actions), 3.0)

        def responses(self, state, layout):
            return state

    built = trainer(LETTER, "silent", receiver__kind=Logits, rewards="raw")
    assert np.isnan(jax.jit(lambda: built.evaluate(built.init(KEY)))()["sender_return"])


def test_exact_receivers_answer_the_posterior(trainer):
    # Praise goes to a third of weak students, so it is worth (1/3 - 2/9) / (5/9) = 1/5 to hire on it.
    scheme = np.array([[2 / 3, 1 / 3], [0, 1]])
    for keys, hires in (
        ({}, [0, 1]),
        ({"receiver.kind": "quantal"}, jax.nn.sigmoid(np.array([-1, 0.2]) / 0.1)),
    ):
        built = trainer(LETTER, "sg", **{"receiver.kind": "best"} | keys)
        first = built.receiver.init(KEY, built.game.layout)
        np.testing.assert_allclose(
            built.receiver.respond(first, tabulate(built.game), scheme)[0, :, 1], hires, atol=1e-5
        )


@pytest.mark.slow
def test_a_sender_alone_learns_to_persuade_a_best_responder():
    results = jaxmsg.train(LETTER, "direct", 2, set=SHORT | {"receiver.kind": "best"})
    np.testing.assert_allclose(results.summary["sender_return"], 2 / 3 - 0.1, atol=0.015)
    assert results.curves["receiver_regret"].max() < 1e-6


@pytest.mark.slow
def test_a_far_sighted_best_responder_plans_ahead():
    # Waiting pays 0 now and 3 next; cashing in pays 1. It is worth waiting above a discount of 1/2.
    game = {"states": ["poor", "rich"], "observation": ["poor", "rich"], "actions": ["cash", "wait"]}
    game |= {"prior": [1, 0], "horizon": 10, "transition": [[[1, 0], [0, 1]], [[1, 0], [1, 0]]]}
    game |= {"sender_reward": [[0, 0], [0, 0]], "receiver_reward": [[1, 0], [3, 3]]}
    keys, sweep = {"receiver.kind": "best", "updates": 1, "episodes": 2}, {"receiver.discount": [0.3, 0.9]}
    summary = jaxmsg.train(game, "silent", 1, set=keys, sweep=sweep).summary
    pd.testing.assert_series_equal(summary["receiver_return"], pd.Series([10.0, 15.0]), check_names=False)


def test_no_code_tests_a_parts_name(root):
    kinds = (jaxmsg.Objective, jaxmsg.Estimator, jaxmsg.Constraint, jaxmsg.Handler)
    names = {name for kind in kinds for name in kind.built_in}
    for path in (root / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())) if path.name != "migrations.py" else ():
            if isinstance(node, ast.Compare) and re.search(
                "objective|estimator|form|handler", ast.unparse(node)
            ):
                assert not names & {getattr(each, "value", None) for each in ast.walk(node)}, path
