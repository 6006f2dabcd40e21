from pathlib import Path

import jax
import pytest

from jaxmsg import presets
from jaxmsg.api import request

CONFIGS = sorted(Path(__file__).parents[1].glob("experiments/*/*.toml"))


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: path.stem)
def test_a_config_plans_and_a_published_recipe_traces(path):
    asked = request.gather(path)
    # Outside data is not at hand.
    asked.set = {key: value for key, value in asked.set.items() if key != "game.data"}
    manifest, trainers = request.plan(asked, presets.game_spec(asked.game))
    assert len(manifest.runs) == len(trainers) * asked.seeds
    if not path.stem.startswith("published"):
        return  # near the defaults, which other tests train
    trainer = trainers[-1]
    state = jax.eval_shape(trainer.init, jax.random.PRNGKey(0))
    assert jax.tree.structure(jax.eval_shape(trainer.update, state)[0]) == jax.tree.structure(state)
