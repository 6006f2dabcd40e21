from pathlib import Path

import jax
import pytest

from jaxmsg import presets
from jaxmsg.api import request

CONFIGS = sorted(Path(__file__).parents[1].glob("experiments/*/*.toml"))


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: path.stem)
def test_a_config_plans_and_its_update_traces(path):
    asked = request.gather(path)
    _, trainers = request.plan(asked, presets.subject(asked.game))
    state = jax.eval_shape(trainers[-1].init, jax.random.PRNGKey(0))
    assert jax.tree.structure(jax.eval_shape(trainers[-1].update, state)[0]) == jax.tree.structure(state)
