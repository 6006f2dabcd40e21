from pathlib import Path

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
