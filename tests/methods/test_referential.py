import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

import jaxmsg
from jaxmsg.games.graphs import Graph, Neighbours
from jaxmsg.methods.referential.role import Games

pytestmark = pytest.mark.usefixtures("unoptimised")

KEY = jax.random.PRNGKey(0)


def changed(before, after):
    """The agents whose parameters moved, having checked that their optimisers moved with them."""
    leaves = zip(jax.tree.leaves(before.weights), jax.tree.leaves(after.weights), strict=True)
    moved = {tuple(np.flatnonzero((old != new).reshape(len(old), -1).any(axis=1))) for old, new in leaves}
    (agents,) = moved
    return list(agents)


@pytest.mark.parametrize(
    ("shape", "player", "successes", "expected"),
    [("ring", 0, 3, [0, 1, 5]), ("path", 0, 3, [0, 1]), ("ring", 2, 0, [2]), ("none", 2, 3, [2])],
)
def test_only_the_player_and_its_advised_neighbours_change(trainer, shape, player, successes, expected):
    role, _ = trainer("referential", "advising", game__agents=6).roles()
    tokens = jnp.arange(8)
    games = Games(jax.random.normal(KEY, (8, 2, 64)), tokens, tokens, 1.0 * (tokens < successes))
    learn = jax.jit(lambda before, who, graph: role.learn(before, who, games, graph, 0.01, 0))
    before = role.init(KEY)
    before = before._replace(weights=jax.tree.map(lambda leaf: leaf + 1, before.weights))  # with momentum
    after, advised = learn(before, player, Neighbours.of(Graph(shape=shape).links(6)))
    assert changed(before, after) == expected
    assert advised == (len(expected) - 1) * successes
    assert after.baseline == pytest.approx((successes + advised) / (8 + advised))


def test_an_update_touches_one_neighbourhood_on_each_side(trainer):
    team = trainer("referential", "advising", advice__shape="ring")
    before = team.init(KEY)
    after, metrics = jax.jit(team.update)(before)
    assert (
        len(changed(before.speakers, after.speakers)) == len(changed(before.listeners, after.listeners)) == 3
    )
    assert metrics["advised_rows"] == 2 * 2 * 32 * metrics["training_success"]


def test_pairs_are_drawn_evenly_from_the_populations_edges(trainer):
    team = trainer("referential", "advising", game__agents=5, game__population__shape="ring")
    shares = np.zeros((5, 5))
    np.add.at(shares, jax.vmap(team.pair)(jax.random.uniform(KEY, (100_000, 2))), 1e-5)
    edges = np.isin((np.arange(5)[:, None] - np.arange(5)) % 5, (0, 1, 4))
    assert not shares[~edges].any()
    np.testing.assert_allclose(shares[edges], 1 / 15, atol=0.01)


@pytest.fixture(scope="module")
def population(tmp_path_factory):
    keys = {"updates": 1500, "evaluations": 5}
    out = tmp_path_factory.mktemp("population") / "run"
    return jaxmsg.train("referential", "advising,reinforce", 2, set=keys, out=out, progress=False)


@pytest.mark.slow
def test_advice_helps_and_never_counts_as_the_slowest(population):
    table = population.table().set_index("method")
    assert table["score"]["advising"] > 0.9 > 0.6 > table["score"]["reinforce"]
    assert table["agreement"]["advising"] > table["agreement"]["reinforce"]
    assert table["games_per_agent_to_0.9"]["reinforce"] == np.inf
    assert "never" in repr(population) and "never" in jaxmsg.report(population).read_text()


@pytest.mark.slow
def test_a_trained_listener_is_at_chance_on_a_constant_token(population):
    team, state = jaxmsg.restore(population)
    rounds = jax.vmap(team.game.draw)(jax.random.split(KEY, 20_000))
    picks = team.picks(state, 0, rounds, jnp.zeros(20_000, int))
    assert (picks == rounds.answer).mean() == pytest.approx(1 / 2, abs=0.02)


@pytest.mark.slow
def test_render_shows_each_classs_tokens(population):
    np.testing.assert_allclose(population.policy()["lexicon"].sum(axis=1), np.ones(26), atol=1e-5)
    assert Image.open(jaxmsg.render(population)).format == "PNG"
