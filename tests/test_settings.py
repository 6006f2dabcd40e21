import jax
import numpy as np
import pytest

from jaxmsg import InputError, presets
from jaxmsg.settings import configure, keys, values


@pytest.fixture
def trainer():
    return presets.subject("reaching-goals").trainer("sgoc", {})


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
