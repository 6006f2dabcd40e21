import jax
import numpy as np
import pytest

from jaxmsg import InputError, presets
from jaxmsg.core.keys import configure, keys, values


@pytest.fixture
def trainer():
    return presets.game_spec("reaching-goals").trainer("sgoc", {})


def test_text_becomes_each_field_s_type(trainer):
    changes = {
        "game.size": " 4",
        "game.wrap": "TRUE",
        "game.receiver_sees": "Position+Goal",
        "obedience.margin": "AUTO",
        "obedience.weight": np.float64(2),
    }
    found = values(configure(trainer, changes))
    assert [found[key] for key in changes] == [4, True, "position+goal", None, 2.0]


def test_numbers_are_traced_and_sizes_are_static(trainer):
    structure = jax.tree.structure(trainer)
    assert jax.tree.structure(configure(trainer, {"game.goal_reward": 1, "updates": 7})) == structure
    assert jax.tree.structure(configure(trainer, {"episodes": 7})) != structure


def test_every_key_is_explained(trainer):
    assert [key.name for key in keys(trainer) if not key.meaning] == []


@pytest.mark.parametrize("value", ["nan", "inf", "1e39", "many", ""])
def test_a_number_must_be_finite(trainer, value):
    with pytest.raises(InputError, match=r"game\.goal_reward"):
        configure(trainer, {"game.goal_reward": value})


@pytest.mark.parametrize("value", ["1e3", "1E+3", "0.1e4", "1_000", "1000.0", 1e3, np.float32(1e3)])
def test_a_whole_number_in_any_notation_is_an_integer(trainer, value):
    found = values(configure(trainer, {"updates": value, "game.horizon": value}))
    assert repr((found["updates"], found["game.horizon"])) == "(1000, 1000)"


@pytest.mark.parametrize("value", ["1.5", "15e-1", 1.5, "1e999", "1e30", "three", "1,000"])
def test_an_integer_is_never_rounded(trainer, value):
    with pytest.raises(InputError, match="updates="):
        configure(trainer, {"updates": value})
