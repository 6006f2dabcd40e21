"""Each agent receives the mean of its neighbours' hidden states, several times within one step."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from jaxmsg.games.team.wiring import with_faulty
from jaxmsg.learning.networks import MLP
from jaxmsg.methods.team.actor_critic import Call, TeamAgent
from jaxmsg.methods.team.graph_trainer import GraphTrainer, Messages


class CommNet(nn.Module):
    """Each block maps the observation's embedding, the hidden state and the mean message to a new state."""

    observation_sizes: tuple[int, ...] | None
    size: int
    hidden: tuple[int, ...]
    count: int
    actions: int

    def setup(self) -> None:
        # Large initial embeddings are slow to unlearn, one id at a time. Tiny ones make all agents alike.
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


class CommNetTrainer(GraphTrainer):
    """A message is a hidden state. Agents exchange them after every block but the last."""

    agent: TeamAgent = TeamAgent(shared=True, depth=1)
    messages: Messages = Messages(rounds=2, size=32)

    def network(self) -> nn.Module:
        layout, hidden = self.game.layout, (self.agent.width,) * self.agent.depth
        return CommNet(
            layout.observation_sizes, self.messages.size, hidden, self.messages.rounds + 1, layout.actions
        )

    def think(self, call: Call, seen: Array, forged: Array | None) -> tuple[Array, Array]:
        links = self.links() & self.messages.sent
        shares = links / links.sum(axis=1, keepdims=True).clip(1)
        code = call(lambda net, seen: net.embedding(seen), seen)
        hidden = call(lambda net, code: net.block(0, code), code)
        for index in range(1, self.messages.rounds + 1):
            heard = jnp.tensordot(shares, with_faulty(self.game, hidden, forged), 1)
            hidden = call(lambda net, *parts, index=index: net.block(index, *parts), code, hidden, heard)
        outputs = call(lambda net, hidden: net.head(hidden), hidden)
        return outputs[..., :-1], outputs[..., -1]
