from pathlib import Path

import jax
import jax.numpy as jnp
import pytest

import jaxmsg


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("rest = self.growth * up", "rest = 0.5 * up", "from state 0 under action 0 sum to 1.1"),
        ("bernoulli(chance, self.growth)", "bernoulli(chance, 0.45)", "transitions and move disagree"),
        ("(1,), 0, self.levels)", "(1,), 1, self.levels)", "prior and reset disagree: state 0"),
        ("(1,), 0, self.levels)", "(), 0, self.levels)", "reset must return a vector"),
        ("jnp.clip(state + change, 0, self.levels - 1)", "state + change", "outside its sizes"),
        ("return stock, action", "return stock / 0, action", "rewards must be finite"),
        ("return stock, action", "return (1 if stock else 0), action", r"TracerBool.*game.py, line \d+"),
        ("import jax\n", "import no_such_module\n", "could not be run: ModuleNotFoundError"),
        ("class Fishery", "class Fisher", "did you mean 'Fisher'"),
        ("def prior", "def start", "could not be created.*prior"),
    ],
)
def test_a_broken_game_is_refused_before_training(root, right, wrong, message):
    source = (root / "examples" / "fishery.py").read_text()
    assert right in source
    Path("game.py").write_text(source.replace(right, wrong))
    with pytest.raises(jaxmsg.InputError, match=message):
        jaxmsg.train("game.py:Fishery", out="out")
    assert not Path("out").exists()


class Jury(jaxmsg.FiniteGame):
    @property
    def layout(self):
        return jaxmsg.Layout(actions=2, signals=2, state_sizes=(2,), receivers=2)

    def prior(self):
        return jnp.full(2, 0.5)

    def reset(self, key):
        return jax.random.randint(key, (1,), 0, 2)

    def rewards(self, state, action):
        return action.prod(), action == state[0]


def test_several_receivers_need_no_observe(trainer):
    assert len(jaxmsg.check(Jury())) == 2
    learner = trainer(Jury(), "sgoc")
    state = jax.eval_shape(lambda key: learner.update(learner.init(key))[0], jax.random.key(0))
    assert "receiver_1_return" in jax.eval_shape(learner.evaluate, state)
