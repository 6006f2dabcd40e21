"""The trainer of every signaling method."""

from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.analysis.languages import language_pictures, language_tables
from jaxmsg.core.batching import row, vmap_leading
from jaxmsg.core.drawing import Frame, Picture
from jaxmsg.core.errors import InputError
from jaxmsg.core.settings import setting
from jaxmsg.core.trainer import Metrics, ReferenceReturns, Trainer
from jaxmsg.exact.scoring import Visits, exact_visits, scores
from jaxmsg.exact.tables import tabulate
from jaxmsg.games.signaling.interface import FiniteGame, Layout, SignalingGame, enumerable
from jaxmsg.learning.distributions import thresholds
from jaxmsg.learning.input_table import InputTable
from jaxmsg.learning.models import Weights
from jaxmsg.learning.returns import RewardNormaliser
from jaxmsg.methods.signaling import exact_receivers, limits  # noqa: F401  (the first adds its names)
from jaxmsg.methods.signaling.actor_critic_receiver import ActorCriticReceiver
from jaxmsg.methods.signaling.frames import episodes_to_show, frames
from jaxmsg.methods.signaling.obedience import Obedience
from jaxmsg.methods.signaling.receivers import Receiver, ReceiverInputs, ReceiverModel
from jaxmsg.methods.signaling.rollout import (
    Batch,
    Policies,
    ReceiverPolicies,
    ReceiverTrajectory,
    played_steps,
    rollout,
)
from jaxmsg.methods.signaling.sampled_scoring import sampled_scores, sampled_visits
from jaxmsg.methods.signaling.sender import Sender
from jaxmsg.methods.signaling.sender_update import SenderLearner, SenderState

_STEPS_TO_MEASURE_UNITS = 8192
# The optimum is for a myopic receiver; the published discount is still near enough to compare with.
_MOST_MYOPIC_DISCOUNT = 0.1


class SignalingState(NamedTuple):
    """`receivers` and `receiver_units` are stacked along a first axis."""

    key: Array
    step: Array
    sender: SenderState
    receivers: Any
    sender_units: RewardNormaliser
    receiver_units: RewardNormaliser


class SignalingTrainer(Trainer):
    """With `frozen_sender`, the parameters of a trained scheme, only the receivers learn."""

    game: SignalingGame
    sender: Sender = Sender()
    receiver: Receiver = setting(
        ActorCriticReceiver(), "learns, or knows the scheme and responds", key="receiver.kind"
    )
    obedience: Obedience = Obedience()
    episodes: int = setting(64, "episodes played in parallel for each update", ge=1)
    batches: Literal["shared", "separate"] = setting(
        "shared", "whether the sender learns from the receiver's batch, or plays a fresh one after it"
    )
    rewards: Literal["standard", "raw"] = setting(
        "standard", "learn from rewards standardised by random play, or as the game gives them"
    )
    networks: Literal["auto", "tabulated", "per-sample"] = setting(
        "auto", "run networks once on every possible input, or on each sample; the result is the same"
    )
    scoring: Literal["auto", "exact", "sampled"] = setting(
        "auto", "auto: exact if the game can be enumerated"
    )
    scoring_episodes: int = setting(512, "episodes behind each sampled score", ge=2)
    frozen_sender: Array | None = None

    def check(self) -> None:
        limits.check_parts(self.game, self.sender, self.receiver, self.obedience)
        for name in ("episodes", "scoring_episodes"):
            if (steps := getattr(self, name) * self.game.layout.horizon) > limits.MOST_BATCH_STEPS:
                raise InputError(
                    f"{name} x horizon is {steps:,} steps, over the limit of {limits.MOST_BATCH_STEPS:,}"
                )
        for name, value in (("scoring", "exact"), ("networks", "tabulated")):
            if getattr(self, name) == value and not self._enumerable:
                raise InputError(f"{name}={value} fails with too many states, several receivers or a memory")

    def check_new_run(self) -> None:
        limits.check_new_run(self.game, self.sender, self.receiver)

    @property
    def reported(self) -> tuple[str, ...]:
        return ("sender_return", "receiver_return", "receiver_regret")

    @property
    def steps_per_update(self) -> int:
        batches = 2 if self.batches == "separate" and self._sender_learns else 1
        return batches * self.episodes * self.game.layout.horizon

    def init(self, key: Array) -> SignalingState:
        key, sender_key, receiver_key, units_key = jax.random.split(key, 4)
        if self.frozen_sender is None:
            sender = SenderLearner(self.game, self.sender, self.obedience, 0.0).init(sender_key)
        else:
            sender = SenderState(Weights(self.frozen_sender, (), None))
        keys = jax.random.split(receiver_key, self._layout.receivers)
        receivers = vmap_leading(lambda key: self.receiver.init(key, self._layout), keys)
        return self._answered(
            SignalingState(key, jnp.zeros((), int), sender, receivers, *self._normalisers(units_key))
        )

    def update(self, state: SignalingState) -> tuple[SignalingState, Metrics]:
        key, play_key, replay_key, sender_key = jax.random.split(state.key, 4)
        progress = state.step / self.updates
        batch, model = self._gather(state, play_key, progress)
        receivers, metrics = model.updated()
        state = state._replace(receivers=receivers)
        if self._sender_learns:
            if self.batches == "separate":
                batch, model = self._gather(state, replay_key, progress)
            learner = SenderLearner(self.game, self.sender, self.obedience, progress)
            sender, own = learner.update(
                state.sender, self._table(batch), batch, model, state.sender_units, sender_key
            )
            state, metrics = state._replace(sender=sender), metrics | own
        return self._answered(state._replace(key=key, step=state.step + 1)), metrics

    def evaluate(self, state: SignalingState) -> Metrics:
        if self._scored_exactly:
            return scores(self.game, self._exact_visits(state))
        found = sampled_scores(self.game, *self._sampled_visits(state))
        # One play-out for each action is too noisy to tell a far-sighted receiver's best one.
        far_sighted = self.receiver.discount > np.float32(_MOST_MYOPIC_DISCOUNT)
        found["receiver_accuracy"] = jnp.where(far_sighted, jnp.nan, found["receiver_accuracy"])
        for end in ("", "_high") if self.receiver.remembers else ():  # no deviation that uses it was tried
            found[f"receiver_regret_memoryless{end}"] = found[f"receiver_regret{end}"]
            found[f"receiver_regret{end}"] = jnp.asarray(jnp.nan)
        return found

    def policies(self, state: SignalingState) -> dict[str, Array]:
        visits = self._exact_visits(state) if self._scored_exactly else row(self._sampled_visits(state)[0], 0)
        tables = language_tables(self.game, visits)
        if self._enumerable:
            assert enumerable(self.game)
            states = self.game.states()
            tables["states"], tables["observations"] = (
                states,
                jax.vmap(self.game.observation_indices)(states)[:, 0],
            )
            tables["scheme"], tables["responses"] = self.scheme(state, states)[0], self.responses(state)[0]
        return tables

    def reference_returns(self) -> ReferenceReturns | None:
        from jaxmsg.methods.signaling.reference_returns import reference_returns  # SciPy is slow to import

        myopic = self.receiver.discount <= _MOST_MYOPIC_DISCOUNT and not self.receiver.remembers
        comparable = myopic or self.game.layout.horizon == 1
        return reference_returns(self.game, self.sender, self.obedience) if comparable else None

    def pictures(self) -> list[Picture]:
        return language_pictures(self.game, self._layout.signals)

    def episode(self, state: SignalingState, key: Array) -> list[Frame]:
        def play(state: SignalingState) -> tuple[Batch, Array, Array]:
            batch = rollout(
                self.game, self._rollout_policies(state, training=False), key, episodes_to_show(self.game)
            )
            schemes = jax.vmap(lambda states: self.scheme(state, states), out_axes=1)(batch.states)
            return batch, schemes, self._play(state, batch.receivers)

        return frames(self.game, *jax.device_get(jax.jit(play)(state)))

    def scheme(self, state: SignalingState, states: Array) -> Array:
        """The sender's Pr(signal) [H, N, signals] in `states` [N, k]: H is 1, or one for each receiver."""
        return self.sender.scheme(self.game, state.sender.policy, states, training=False)

    def responses(self, state: SignalingState) -> Array:
        """The receivers' Pr(action) [K, observations, signals, actions]; with a memory, at the first step."""
        return vmap_leading(lambda receiver: self.receiver.responses(receiver, self._layout), state.receivers)

    @property
    def _layout(self) -> Layout:
        """The game's sizes, with only the signals that this sender uses."""
        return self.game.layout._replace(signals=self.sender.signal_count(self.game))

    @property
    def _sender_learns(self) -> bool:
        return self.sender.learns and self.frozen_sender is None

    @property
    def _enumerable(self) -> bool:
        return enumerable(self.game) and not self.receiver.remembers

    @property
    def _scored_exactly(self) -> bool:
        return self.scoring != "sampled" and self._enumerable

    def _tabulates(self, inputs: int) -> bool:
        if self.networks == "auto":
            return inputs <= self.episodes * played_steps(self.game)
        return self.networks == "tabulated"

    @property
    def _tabulated_game(self) -> FiniteGame | None:
        return self.game if enumerable(self.game) and self._tabulates(self.game.state_count) else None

    def _table(self, batch: Batch) -> InputTable:
        if (game := self._tabulated_game) is None:
            return InputTable.per_sample(batch.states)
        return InputTable(game.states(), jax.vmap(jax.vmap(game.index))(batch.states))

    def _rollout_policies(self, state: SignalingState, *, training: bool) -> Policies:
        def signal_thresholds(states: Array) -> Array:
            learning = training and self._sender_learns
            return thresholds(self.sender.scheme(self.game, state.sender.policy, states, training=learning))

        receivers = self.receiver.policies(state.receivers, self._layout, training=training)
        if (game := self._tabulated_game) is None:
            return Policies(signal_thresholds, receivers)
        (table,) = signal_thresholds(game.states())
        return Policies(lambda states: table[jax.vmap(game.index)(states)][None], receivers)

    def _play(self, state: SignalingState, trajectories: ReceiverTrajectory) -> Array:
        return vmap_leading(
            lambda receiver, trajectory: self.receiver.play(receiver, self._layout, trajectory),
            state.receivers,
            trajectories,
        )

    def _gather(self, state: SignalingState, key: Array, progress: Array) -> tuple[Batch, ReceiverModel]:
        """A fresh batch, and the receivers that played it."""
        layout, batch = (
            self._layout,
            rollout(self.game, self._rollout_policies(state, training=True), key, self.episodes),
        )
        corrected = vmap_leading(
            lambda own, steps: self.receiver.corrected(own, layout, steps), state.receivers, batch.receivers
        )
        tabulated = self._tabulates(layout.observations * layout.signals)
        inputs = ReceiverInputs(corrected, batch.ended, state.receiver_units, progress, tabulated)
        return batch._replace(receivers=corrected), ReceiverModel(
            self.receiver, layout, state.receivers, inputs
        )

    def _answered(self, state: SignalingState) -> SignalingState:
        """A receiver that knows the game answers the sender's present scheme."""
        if not self.receiver.reads_tables:
            return state
        assert enumerable(self.game)
        tables = tabulate(self.game)
        (scheme,) = self.scheme(state, tables.states)
        return state._replace(
            receivers=vmap_leading(lambda own: self.receiver.respond(own, tables, scheme), state.receivers)
        )

    def _exact_visits(self, state: SignalingState) -> Visits:
        assert enumerable(self.game)
        tables = tabulate(self.game)
        (scheme,), (responses,) = self.scheme(state, tables.states), self.responses(state)
        return exact_visits(tables, scheme, responses, self.receiver.discount)

    def _sampled_visits(self, state: SignalingState) -> tuple[Visits, Array]:
        return sampled_visits(
            self.game,
            self._rollout_policies(state, training=False),
            lambda states: self.scheme(state, states),
            lambda trajectories: self._play(state, trajectories),
            self.receiver.discount,
            self.scoring_episodes,
            jax.random.fold_in(state.key, 4),  # `update` takes this key's children 0 to 3
        )

    def _normalisers(self, key: Array) -> tuple[RewardNormaliser, RewardNormaliser]:
        """Each agent's units, from sampled random play: learners never read the game's tables."""
        layout = self.game.layout
        if self.rewards == "raw":
            return RewardNormaliser(jnp.zeros(()), jnp.ones(())), RewardNormaliser(
                jnp.zeros(layout.receivers), jnp.ones(layout.receivers)
            )
        uniform = jnp.full((layout.receivers, layout.observations, 1, layout.actions), 1 / layout.actions)
        policies = Policies(
            lambda states: jnp.zeros((1, len(states), 0)), ReceiverPolicies.from_tables(uniform)
        )
        batch = rollout(self.game, policies, key, max(16, _STEPS_TO_MEASURE_UNITS // layout.horizon))
        theirs = vmap_leading(
            lambda rewards: RewardNormaliser.measure(rewards, batch.counts), batch.receivers.rewards
        )
        return RewardNormaliser.measure(batch.sender_rewards, batch.counts), theirs
