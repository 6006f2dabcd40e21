"""The models that an RFM is compared with. Each has the same call signature as `RFM`."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.learning.distributions import entropy
from jaxmsg.learning.networks import GRU, MLP, unroll
from jaxmsg.methods.team.rfm.graph_nets import RFM, Perceptron, Prediction, pad_to_nodes, relative

_EDGE_TYPES, _TEMPERATURE, _KEY_SIZE = 2, 0.5, 8


class NoRelation(nn.Module):
    """An RFM with only self-edges and no global attribute. Objects cannot affect it, so they are dropped."""

    width: int
    memory: int
    outputs: int

    @nn.compact
    def __call__(self, nodes: Array, mask: Array, key: Array | None = None) -> Prediction:
        episodes, agents, _ = mask.shape
        own = jnp.broadcast_to(np.eye(agents, dtype=bool), (episodes, agents, agents))
        return Prediction(
            RFM(self.width, self.memory, self.outputs, False)(nodes[..., :agents, :], own).outputs
        )


class _LSTM(nn.Module):
    @nn.compact
    def __call__(self, state: tuple[Array, Array], inputs: Array) -> tuple[Array, Array]:
        return nn.OptimizedLSTMCell(state[0].shape[-1])(state, inputs)[0]


class FlatLSTM(nn.Module):
    """An MLP, an LSTM and an MLP on the concatenation of all the nodes' features."""

    width: int
    memory: int
    outputs: int

    @nn.compact
    def __call__(self, nodes: Array, mask: Array, key: Array | None = None) -> Prediction:
        batch, agents = nodes.shape[:2], mask.shape[1]
        codes = Perceptron(self.width)(nodes.reshape(*batch, -1))
        _, hidden = unroll(_LSTM(), (jnp.zeros((batch[1], self.memory)),) * 2, codes)
        return Prediction(MLP(None, (self.width,), agents * self.outputs)(hidden).reshape(*batch, agents, -1))


class VAIN(nn.Module):
    """Each agent attends to the nodes with weights softmax(-|own key - node's key|^2) (Hoshen 2017)."""

    width: int
    memory: int
    outputs: int

    @nn.compact
    def __call__(self, nodes: Array, mask: Array, key: Array | None = None) -> Prediction:
        agents = mask.shape[1]
        emitted = MLP(None, (self.width,), _KEY_SIZE + self.width, gain=1)(nodes)
        keys, messages = jnp.split(emitted, [_KEY_SIZE], axis=-1)
        distances = jnp.sum((keys[..., :agents, None, :] - keys[..., None, :, :]) ** 2, axis=-1)
        pooled = jax.nn.softmax(-distances, where=mask) @ messages
        own = Perceptron(self.width)(nodes[..., :agents, :])
        return Prediction(MLP(None, (self.width,), self.outputs)(jnp.concatenate([own, pooled], axis=-1)))


class _TypedCell(nn.Module):
    width: int

    @nn.compact
    def __call__(self, hidden: Array, nodes: Array, types: Array) -> Array:
        agents, count = types.shape[1:3]
        ends = (hidden[:, :agents, None], hidden[:, None], *relative(nodes[:, :agents, None], nodes[:, None]))
        messages = sum(types[..., kind, None] * Perceptron(self.width)(*ends) for kind in range(_EDGE_TYPES))
        return GRU()(hidden, nodes, pad_to_nodes(jnp.sum(messages, axis=2) / math.sqrt(count), count))


class NRI(nn.Module):
    """Infers each edge's type from the frames so far, and decodes with a message network for each type.

    With a `key` the types are Gumbel-softmax samples, and without one the likeliest (Kipf et al. 2018).
    The penalty is their KL divergence from a uniform prior, counted once for each episode.
    """

    width: int
    memory: int
    outputs: int

    @nn.compact
    def __call__(self, nodes: Array, mask: Array, key: Array | None = None) -> Prediction:
        length, (episodes, agents, count) = len(nodes), mask.shape
        evidence = MLP(None, (), _EDGE_TYPES)(
            Perceptron(self.width)(*relative(nodes[..., :agents, None, :], nodes[:, :, None]))
        )
        log_types = jax.nn.log_softmax(
            jnp.cumsum(evidence, axis=0) / np.arange(1, length + 1).reshape(-1, 1, 1, 1, 1)
        )
        if key is None:
            types = jax.nn.one_hot(log_types.argmax(axis=-1), _EDGE_TYPES)
        else:
            types = jax.nn.softmax((log_types + jax.random.gumbel(key, log_types.shape[1:])) / _TEMPERATURE)
        blank = jnp.zeros((episodes, count, self.memory))
        hidden = unroll(_TypedCell(self.width), blank, nodes, types * mask[..., None])
        divergence = (
            jnp.mean(jnp.sum(math.log(_EDGE_TYPES) - entropy(log_types), axis=-1, where=mask)) / length
        )
        return Prediction(MLP(None, (self.width,), self.outputs)(hidden[:, :, :agents]), None, divergence)
