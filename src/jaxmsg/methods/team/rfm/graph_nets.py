"""Dense, masked graph networks.

Nodes are [..., V, d] with the A agents first. Edges are [..., A, V, d], from every node into each agent,
and a mask [..., A, V] says which of them exist.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from jaxmsg.learning.networks import GRU, MLP, Mix, unroll

_RELATIVE_GAIN = 4.0


class GraphValues(NamedTuple):
    """`whole` is the graph's global attribute. A part is None if it has no features or is switched off."""

    edges: Any
    nodes: Any
    whole: Any


class Prediction(NamedTuple):
    """`outputs` [T, E, A, n], the decoder's edge `norms` [T, E, A, V], if any, and an extra loss term."""

    outputs: Array
    norms: Array | None = None
    penalty: Array | float = 0.0


def graph_block(
    updates: GraphValues, graph: GraphValues, mask: Array, agents_only: bool = False
) -> GraphValues:
    """Update the edges, then the nodes, then the global attribute, each by its function in `updates`.

    Sums over edges and nodes are divided by constants. That keeps the initial activations small, and
    does not change what the network can represent.
    """
    (agents, count), (edges, nodes, whole) = mask.shape[-2:], graph

    def apply(update: Callable[..., Array], *parts: Array | None) -> Array:
        return update(*(part for part in parts if part is not None))

    def spread(axes: int) -> Array | None:
        return None if whole is None else jnp.expand_dims(whole, tuple(range(-1 - axes, -1)))

    ends = (nodes[..., :agents, None, :], nodes[..., None, :, :])
    edges = (
        apply(updates.edges, *(relative(*ends) if edges is None else (edges, *ends)), spread(2))
        * mask[..., None]
    )
    inbox = edges.sum(axis=-2) / math.sqrt(count)
    if agents_only:
        return GraphValues(edges, apply(updates.nodes, inbox, nodes[..., :agents, :], spread(1)), None)
    nodes = apply(updates.nodes, pad_to_nodes(inbox, count), nodes, spread(1))
    if updates.whole is None:
        return GraphValues(edges, nodes, None)
    return GraphValues(edges, nodes, apply(updates.whole, inbox.mean(axis=-2), nodes.mean(axis=-2), whole))


def relative(receivers: Array, senders: Array) -> tuple[Array, Array]:
    """A linear change of an edge's inputs, so that a new network already responds to relative position."""
    return receivers, _RELATIVE_GAIN * (senders - receivers)


def pad_to_nodes(inbox: Array, count: int) -> Array:
    """Append zeros to the agents' incoming messages for the objects, which have no incoming edges."""
    return jnp.pad(inbox, [(0, 0)] * (inbox.ndim - 2) + [(0, count - inbox.shape[-2]), (0, 0)])


class Perceptron(nn.Module):
    """One hidden layer on the concatenation of `parts`."""

    width: int

    @nn.compact
    def __call__(self, *parts: Array) -> Array:
        return Mix(self.width)(nn.relu(Mix(self.width)(*parts)))


class GraphLayer(nn.Module):
    width: int
    with_whole: bool

    @nn.compact
    def __call__(self, graph: GraphValues, mask: Array, agents_only: bool = False) -> GraphValues:
        edges, nodes, whole = (Perceptron(self.width, name=name) for name in GraphValues._fields)
        return graph_block(
            GraphValues(edges, nodes, whole if self.with_whole else None), graph, mask, agents_only
        )


class GraphGRU(nn.Module):
    @nn.compact
    def __call__(self, hidden: GraphValues, graph: GraphValues, mask: Array) -> GraphValues:
        def cell(name: str, state: Array | None) -> Callable[..., Array] | None:
            return None if state is None else lambda *parts: GRU(name=name)(state, *parts)

        return graph_block(GraphValues(*map(cell, hidden._fields, hidden)), graph, mask)


class RFM(nn.Module):
    """Encoder, graph GRU and decoder. With a `memory` of 0 it is a feed-forward graph net."""

    width: int
    memory: int
    outputs: int
    with_whole: bool

    def setup(self) -> None:
        self.encoder = GraphLayer(self.width, self.with_whole)
        self.core = GraphGRU()
        self.decoder = GraphLayer(self.width, False)
        self.head = MLP(None, (), self.outputs)

    def __call__(self, nodes: Array, mask: Array, key: Array | None = None) -> Prediction:
        """Nodes [T, E, V, d] and a mask [E, A, V]."""
        graph = self.encoder(GraphValues(None, nodes, None), mask)
        if self.memory:
            masks = jnp.broadcast_to(mask, (len(nodes), *mask.shape))
            graph = unroll(self.core, self.blank(mask), graph, masks)
        return self.decode(graph, mask)

    def step(self, hidden: GraphValues, nodes: Array, mask: Array) -> tuple[GraphValues, Array]:
        hidden = self.core(hidden, self.encoder(GraphValues(None, nodes, None), mask), mask)
        return hidden, self.decode(hidden, mask).outputs

    def decode(self, graph: GraphValues, mask: Array) -> Prediction:
        edges, agents, _ = self.decoder(graph, mask, True)
        return Prediction(self.head(agents), jnp.linalg.norm(edges, axis=-1))

    @nn.nowrap
    def blank(self, mask: Array) -> GraphValues:
        episodes, _, count = mask.shape
        whole = jnp.zeros((episodes, self.memory)) if self.with_whole else None
        return GraphValues(
            jnp.zeros((*mask.shape, self.memory)), jnp.zeros((episodes, count, self.memory)), whole
        )
