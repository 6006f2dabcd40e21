"""Agents pass hidden states through a mean, several times within one step."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from jaxmsg.data.graphs import Graph
from jaxmsg.games.team.wiring import overrule
from jaxmsg.learning.networks import MLP
from jaxmsg.methods.team.actor_critic import ActorCritic, Call, TeamAgent
from jaxmsg.settings import Settings, setting


class Exchanges(Settings):
    sent: bool = setting(True, "false: agents hear zeros")
    rounds: int = setting(2, "exchanges within a step, between rounds + 1 blocks", ge=0, le=16)
    size: int = setting(32, "floats in a hidden state, which is also the message", ge=1, le=4096)


class CommNet(nn.Module):
    """A block maps the observation's code, the hidden state and what was heard to a new hidden state."""

    observation_sizes: tuple[int, ...] | None
    size: int
    hidden: tuple[int, ...]
    count: int
    actions: int

    def setup(self) -> None:
        # Large random codes must be unlearned one agent at a time; tiny ones leave all agents alike.
        self.embedding = MLP(self.observation_sizes, (), self.size, gain=0.4)
        self.blocks = [MLP(None, self.hidden, self.size, gain=1) for _ in range(self.count)]
        self.head = MLP(None, (), self.actions + 1)

    def __call__(self, observation: Array) -> Array:
        code = self.embedding(observation)
        hidden = self.block(0, code)
        for index in range(1, self.count):
            hidden = self.block(index, code, hidden, hidden)
        return self.head(hidden)

    def block(self, index: int, *parts: Array) -> Array:
        return self.blocks[index](jnp.concatenate(parts, axis=-1))


class CommNetTrainer(ActorCritic):
    agent: TeamAgent = TeamAgent(shared=True, depth=1)
    messages: Exchanges = Exchanges()
    graph: Graph = Graph()
    # With nothing to hear, good play may be random, and its likeliest action would misrepresent it.
    greedy: bool = False

    def loaded(self) -> "CommNetTrainer":
        self.graph.links(self.game.layout.agents)
        return self

    @property
    def message_size(self) -> int:
        return self.messages.size

    def network(self) -> nn.Module:
        layout, hidden = self.game.layout, (self.agent.width,) * self.agent.depth
        return CommNet(
            layout.observation_sizes, self.messages.size, hidden, self.messages.rounds + 1, layout.actions
        )

    def think(self, call: Call, seen: Array, forged: Array | None) -> tuple[Array, Array]:
        links = self.graph.links(len(seen)) & self.messages.sent
        shares = links / links.sum(axis=1, keepdims=True).clip(1)
        code = call(lambda net, seen: net.embedding(seen), seen)
        hidden = call(lambda net, code: net.block(0, code), code)
        for index in range(1, self.messages.rounds + 1):
            heard = jnp.tensordot(shares, overrule(self.game, hidden, forged), 1)
            hidden = call(lambda net, *parts, index=index: net.block(index, *parts), code, hidden, heard)
        outputs = call(lambda net, hidden: net.head(hidden), hidden)
        return outputs[..., :-1], outputs[..., -1]
