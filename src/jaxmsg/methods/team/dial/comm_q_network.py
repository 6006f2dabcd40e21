"""A team of recurrent Q-networks, and the channel between them."""

import dataclasses
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.core.settings import Settings, setting
from jaxmsg.games.team.interface import TeamGame, observation_shape
from jaxmsg.games.team.wiring import delivered, faulty_message, with_faulty
from jaxmsg.learning.channels import dru, dru_word, word_bits
from jaxmsg.learning.learner import Learner
from jaxmsg.learning.models import Model
from jaxmsg.learning.stacked_model import StackedModel
from jaxmsg.methods.team.dial.network import QNetwork
from jaxmsg.methods.team.rollout import Turn, by_agent

# Initial messages must be large compared with the channel's noise, or no listener learns to use them.
_DRU_GAIN = 10.0
_LONGEST_CLOCK = 64


class QAgent(Learner):
    learning_rate: float = 0.01
    width: int = setting(32, "units in every layer", ge=1, le=4096)
    layers: int = setting(1, "stacked GRUs", ge=1, le=8)
    shared: bool = setting(True, "whether all agents use one network")
    batch_norm: bool = setting(False, "batch-normalise float observations and incoming messages")
    clock: Literal["none", "told", "timed"] = setting(
        "told", "told: the step number is an input; timed: each step also has its own message weights"
    )
    discount: float = setting(1.0, "discount on future reward", ge=0, le=1)
    trace: float = setting(0.8, "lambda of the targets; 0 is one-step Q-learning", ge=0, le=1)
    # High, since a message gets its gradient only from the Q-values of actions that the listener tries.
    exploration: float = setting(0.4, "chance of a random choice at the first update", ge=0, le=1)
    final_exploration: float = setting(0.05, "chance of a random choice at the last update", ge=0, le=1)
    exploration_decay: float = setting(1.0, "exploration nears its last value as (1 - progress)^decay", ge=0)
    target_period: int = setting(
        20, "updates between copies to the target network", traced=True, ge=1, le=10**9
    )


class Channel(Settings):
    kind: Literal["dru", "chosen", "none"] = setting(
        "dru", "dru: a differentiable noisy bit (DIAL); chosen: a discrete action (RIAL); none: no messages"
    )
    bits: int = setting(1, "bits in a message", ge=1, le=8)
    noise: float = setting(2.0, "standard deviation of the DRU's noise at the first update", ge=0)
    final_noise: float | None = setting(None, "the DRU's noise at the last update; auto: constant", ge=0)
    variety: float = setting(
        0.03, "with agent.clock=timed: initial weight of a penalty on biased or correlated bits", ge=0
    )

    @property
    def outputs(self) -> int:
        return {"dru": self.bits, "chosen": 2**self.bits, "none": 0}[self.kind]


class Carry(NamedTuple):
    """What the team carries between steps: GRU states, messages in flight, and batch-norm statistics.

    A bit is sent as -1 or 1, so that 0 can mean no message. `words` are the messages as integers, or -1 if
    nothing was sent.
    """

    layers: tuple[Array, ...]
    sent: Array
    words: Array
    statistics: Any
    seen: Array | None


@dataclasses.dataclass(frozen=True)
class CommQNetwork:
    """The team's networks, bound to `variables`. Batch-norm statistics are updated only if `training`."""

    game: TeamGame
    channel: Channel
    stacked: StackedModel
    variables: Any
    training: bool = False

    def initial_carry(self, starts: Any, statistics: Any) -> Carry:
        network: Any = self.stacked.model.network
        shape = (self.game.layout.agents, len(jax.tree.leaves(starts)[0]))
        layers = (jnp.zeros((*shape, network.width)),) * network.layers
        statistics, seen = self._encode(statistics, starts) if self.game.layout.still else (statistics, None)
        return Carry(layers, jnp.zeros((*shape, self.channel.bits)), jnp.full(shape, -1), statistics, seen)

    def think(self, carry: Carry, turn: Turn) -> tuple[Carry, Array, Array]:
        """The action values [A, E, actions], and the outputs [A, E, ...] that make a message."""
        layout, statistics, seen = self.game.layout, carry.statistics, carry.seen
        if seen is None:
            statistics, seen = self._encode(statistics, turn.states)
        heard = delivered(self.game, by_agent(self.game.hears, turn.states), carry.sent)
        facts = [jnp.broadcast_to(np.arange(layout.agents)[:, None], carry.words.shape), turn.previous + 1]
        facts += [carry.words + 1] if self.channel.kind == "chosen" else []
        time = jnp.broadcast_to(turn.ages, carry.words.shape)
        inputs = (carry.layers, seen, heard, jnp.stack(facts, axis=-1), time)
        statistics, (layers, values, message) = self._run("step", statistics, *inputs)
        return carry._replace(layers=layers, statistics=statistics), values, message

    def bits(self, message: Array, noise: Array | None = None, words: Array | None = None) -> Array:
        """The bits [A, E, b] to send, in [0, 1]. RIAL sends `words`, or by default the greedy ones."""
        if self.channel.kind == "dru":
            return dru(message, noise)
        return jnp.asarray(word_bits(self.channel.bits))[message.argmax(axis=-1) if words is None else words]

    def send(self, carry: Carry, turn: Turn, bits: Array) -> Carry:
        key = jax.random.fold_in(turn.key, 1)
        bits = with_faulty(self.game, bits, faulty_message(self.game, key, turn.fault, self.channel.bits))
        speaks = by_agent(self.game.speaks, turn.states)
        words = jnp.where(speaks, dru_word(bits - 0.5), -1)
        return carry._replace(sent=speaks[..., None] * (2 * bits - 1), words=words)

    def _encode(self, statistics: Any, states: Any) -> tuple[Any, Array]:
        return self._run("encode", statistics, by_agent(self.game.observe, states))

    def _run(self, method: str, statistics: Any, *inputs: Any) -> tuple[Any, Any]:
        def run(own: tuple[Any, Any], *rows: Any) -> tuple[Any, Any]:
            mutable = list(own[1]) if self.training else []
            outputs, moved = self.stacked.model.run(own[0] | own[1], *rows, method=method, mutable=mutable)
            return own[1] | jax.lax.stop_gradient(moved), outputs

        return self.stacked.over(run, (self.variables, statistics), *inputs)


def q_model(game: TeamGame, agent: QAgent, channel: Channel, progress: Array | float = 0.0) -> StackedModel:
    layout = game.layout
    facts = (layout.agents, layout.actions + 1, *[2**channel.bits + 1] * (channel.kind == "chosen"))
    network = QNetwork(
        layout.observation_sizes,
        facts,
        agent.width,
        agent.layers,
        layout.actions,
        channel.outputs,
        _DRU_GAIN if channel.kind == "dru" else 0.1,
        0 if agent.clock == "none" else min(layout.horizon, _LONGEST_CLOCK),
        agent.clock == "timed" and channel.kind == "dru",
        agent.batch_norm,
    )
    heard = jax.ShapeDtypeStruct((1, channel.bits * (1 if layout.anonymous else layout.agents)), jnp.float32)
    example = (observation_shape(game), heard, jax.ShapeDtypeStruct((1, len(facts)), jnp.int32))
    return StackedModel(
        Model(network, example, agent.transformation(progress)), 1 if agent.shared else layout.agents
    )
