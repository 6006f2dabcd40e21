"""A predictor's settings, and the network that they describe."""

import functools
from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxmsg.core.settings import setting
from jaxmsg.games.team.interface import TeamGame
from jaxmsg.learning.learner import Learner
from jaxmsg.learning.models import Model
from jaxmsg.methods.team.rfm.baselines import NRI, VAIN, FlatLSTM, NoRelation
from jaxmsg.methods.team.rfm.graph_nets import RFM

Kind = Literal["rfm", "feed-forward", "no-relation", "mlp-lstm", "vain", "nri"]


class Forecaster(Learner):
    learning_rate: float = 0.01
    width: int = setting(
        32, "units in the RFM's layers; a baseline is sized to have as many parameters", ge=2, le=1024
    )
    memory: int = setting(16, "units in the RFM's GRUs", ge=1, le=1024)

    def model(
        self, game: TeamGame, kind: Kind, outputs: int, with_whole: bool, progress: Array | float = 0.0
    ) -> Model:
        nodes = jax.eval_shape(lambda game: game.nodes(game.reset(jax.random.key(0))), game)
        example = (
            jax.ShapeDtypeStruct((1, 1, *nodes.shape), jnp.float32),
            jax.ShapeDtypeStruct((1, game.layout.agents, len(nodes)), bool),
        )
        network = _matched(kind, RFM(self.width, self.memory, outputs, with_whole), example)
        return Model(network, example, self.transformation(progress))


def edge_mask(agents: int, count: int, pruned: Array) -> Array:
    """[E, A, V]: no self-edges, and none between agents in the episodes [E] that are `pruned`."""
    return ~jnp.eye(agents, count, dtype=bool) & ~(pruned[:, None, None] & (np.arange(count) < agents))


@functools.cache
def _matched(kind: Kind, rfm: RFM, example: tuple[jax.ShapeDtypeStruct, ...]) -> nn.Module:
    def network(width: int) -> nn.Module:
        if kind == "feed-forward":
            return RFM(width, 0, rfm.outputs, rfm.with_whole)
        kinds = {"no-relation": NoRelation, "mlp-lstm": FlatLSTM, "vain": VAIN, "nri": NRI}
        return kinds[kind](width, max(1, width * rfm.memory // rfm.width), rfm.outputs)

    def size(network: nn.Module) -> int:
        return Model(network, example, optax.identity()).size

    if kind == "rfm":
        return rfm
    # Counting parameters needs a slow trace. The count is quadratic in the width, so fit it from three.
    probes = rfm.width * np.arange(1, 4)
    fitted = np.polynomial.Polynomial.fit(probes, [size(network(int(width))) for width in probes], 2)
    widths = np.arange(2, 4 * (rfm.width + rfm.memory))
    return network(int(widths[np.abs(fitted(widths) - size(rfm)).argmin()]))
