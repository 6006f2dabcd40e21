import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from jaxmsg.analysis import forward_models
from jaxmsg.games.team.coin_game import CoinGame
from jaxmsg.games.team.stag_hunt import StagHunt
from jaxmsg.learning.models import Model
from jaxmsg.methods.team.rfm.forecaster import Forecaster, edge_mask
from jaxmsg.methods.team.rfm.graph_nets import RFM, GraphValues, graph_block

pytestmark = pytest.mark.usefixtures("unoptimised")

KEY = jax.random.key(0)
KINDS = ("rfm", "feed-forward", "no-relation", "mlp-lstm", "vain", "nri")


def test_the_dense_block_matches_a_loop_over_edges():
    draws = np.random.default_rng(0)
    edges, nodes, whole = draws.normal(size=(2, 4, 3)), draws.normal(size=(4, 3)), draws.normal(size=3)
    mask = np.array([[0, 1, 1, 0], [0, 0, 1, 1]], bool)

    def layer(count):
        kernels = draws.normal(size=(count, 3, 3))
        return lambda *parts: jnp.tanh(1 + sum(p @ k for p, k in zip(parts, kernels, strict=True)))

    updates = GraphValues(layer(4), layer(3), layer(3))
    new_edges, inbox = np.zeros_like(edges), np.zeros_like(nodes)
    for receiver, sender in np.argwhere(mask):
        new_edges[receiver, sender] = updates.edges(
            edges[receiver, sender], nodes[receiver], nodes[sender], whole
        )
        inbox[receiver] += new_edges[receiver, sender] / np.sqrt(4)
    new_nodes = np.array([updates.nodes(inbox[node], nodes[node], whole) for node in range(4)])
    new_whole = updates.whole(inbox.sum(axis=0) / 2, new_nodes.sum(axis=0) / 4, whole)
    dense = graph_block(updates, GraphValues(edges, nodes, whole), mask)
    for found, expected in zip(dense, (new_edges, new_nodes, new_whole), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)


def predictor(kind, with_whole=True):
    model = Forecaster(width=8, memory=4).model(CoinGame(coins=1), kind, 5, with_whole)
    parameters = jax.jit(model.init)(KEY).parameters
    run = jax.jit(
        lambda nodes, pruned: model.apply(parameters, nodes, edge_mask(2, 5, jnp.full(3, pruned))).outputs
    )
    return run, jax.random.normal(KEY, (4, 3, 5, 12))


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_is_causal_and_a_graph_model_ignores_order(kind):
    run, nodes = predictor(kind)
    logits, later = run(nodes, False), run(nodes.at[2].add(1), False)
    np.testing.assert_array_equal(later[:2], logits[:2])
    assert (later[3] != logits[3]).any() == (kind not in ("feed-forward", "vain"))
    if kind != "mlp-lstm":
        np.testing.assert_allclose(run(nodes[:, :, [0, 1, 4, 2, 3]], False), logits, atol=1e-5)
        np.testing.assert_allclose(run(nodes[:, :, [1, 0, 2, 3, 4]], False), logits[:, :, ::-1], atol=1e-5)


def test_pruning_hides_the_teammate():
    run, nodes = predictor("rfm", with_whole=False)
    moved = [
        np.abs(run(nodes.at[:, :, 1].add(1), pruned) - run(nodes, pruned))[:, :, 0].max()
        for pruned in (True, False)
    ]
    assert moved[0] < 1e-6 < 1e-4 < moved[1]


@pytest.mark.slow
def test_the_difference_recovers_what_only_the_teammate_knows():
    example = (jax.ShapeDtypeStruct((1, 1, 3, 2), jnp.float32), jax.ShapeDtypeStruct((1, 2, 3), bool))
    model = Model(RFM(16, 8, 1, False), example, optax.adam(optax.linear_schedule(3e-3, 0, 1000)))

    def draw(key):
        coins, pruned = jax.random.bernoulli(key, shape=(2, 64))
        return (
            jnp.zeros((1, 64, 3, 2)).at[..., 2, 1].set(1).at[0, :, 1, 0].set(coins),
            2.0 * coins - 1,
            pruned,
        )

    def predict(parameters, nodes, pruned):
        return model.apply(parameters, nodes, edge_mask(2, 3, pruned)).outputs[0, :, 0, 0]

    def update(weights, key):
        nodes, target, pruned = draw(key)
        gradient = jax.grad(lambda flat: jnp.mean((predict(flat, nodes, pruned) - target) ** 2))(
            weights.parameters
        )
        return model.apply_gradient(weights, gradient), None

    trained = jax.jit(
        lambda: jax.lax.scan(update, model.init(KEY), jax.random.split(KEY, 1000))[0].parameters
    )()
    nodes, target, _ = draw(jax.random.key(1))
    full, alone = (jax.jit(predict)(trained, nodes, jnp.full(64, pruned)) for pruned in (False, True))
    assert np.abs(full - alone - target).mean() < 0.2


@pytest.mark.parametrize("game", [StagHunt(), CoinGame()], ids=["stags", "coins"])
def test_the_baselines_have_as_many_parameters(game):
    sizes = np.array([Forecaster().model(game, kind, 5, True).size for kind in KINDS])
    np.testing.assert_allclose(sizes, sizes[0], rtol=0.05)


def test_perfect_roll_out_length():
    assert forward_models.still_perfect(jnp.ones((20, 1, 2), bool)).sum() == 20
    right = jax.random.bernoulli(KEY, 0.9, (20, 10_000, 2))
    assert forward_models.still_perfect(right).sum(axis=0).mean() == pytest.approx(4.20, abs=0.15)


def test_values_around_events_and_movement_by_rank():
    times = jnp.arange(10.0)
    assert forward_models.around((times == 1) | (times == 5), times).tolist() == [1, 2, 3, 2, 3, 4, 5, 6, 7]
    game = CoinGame(coins=1)
    state = game.reset(KEY)._replace(
        agents=jnp.array([[3, 0], [3, 0]]), objects=jnp.array([[7, 0], [3, 5], [0, 0]])
    )
    moved = state._replace(agents=jnp.array([[4, 0], [4, 0]]))
    before, after = (jax.tree.map(lambda leaf: leaf[None, None], each) for each in (state, moved))
    norms = jnp.array([[[[9.0, 2, 4, 3, 1], [2, 9, 4, 3, 1]]]])
    assert forward_models.pull_by_rank(game, before, after, norms).tolist() == [[1, -1, -1, -1]]
