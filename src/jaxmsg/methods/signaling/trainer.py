"""The trainer of every signaling method."""

import functools
from typing import ClassVar, Literal, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmsg.engine.trainer import Frame, Metrics, Picture, Trainer, Yardstick
from jaxmsg.errors import InputError
from jaxmsg.exact.scoring import Visits, exact_visits, scores
from jaxmsg.exact.tables import enumerable, tabulate
from jaxmsg.games.signaling import FiniteGame, Layout, SignalingGame
from jaxmsg.learning.distributions import thresholds
from jaxmsg.learning.returns import Units
from jaxmsg.learning.rows import Rows
from jaxmsg.methods.signaling.frames import episodes_to_show, frames
from jaxmsg.methods.signaling.language import language_pictures, language_tables
from jaxmsg.methods.signaling.obedience import Obedience
from jaxmsg.methods.signaling.receiver import Receiver, ReceiverState
from jaxmsg.methods.signaling.rollout import Batch, Players, played_steps, rollout
from jaxmsg.methods.signaling.sampled_scoring import sampled_scores, sampled_visits
from jaxmsg.methods.signaling.sender import Sender
from jaxmsg.methods.signaling.sender_update import Audience, SenderLearner, SenderState
from jaxmsg.settings import setting

MOST_SITUATIONS = 2**20
MOST_BATCH_STEPS = 2**24
_STEPS_TO_MEASURE_UNITS = 8192


class SignalingState(NamedTuple):
    key: Array
    step: Array
    sender: SenderState
    receiver: ReceiverState
    sender_units: Units
    receiver_units: Units


class SignalingTrainer(Trainer):
    reported: ClassVar = ("sender_return", "receiver_return", "receiver_regret")

    game: SignalingGame
    sender: Sender = Sender()
    receiver: Receiver = Receiver()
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

    def check(self) -> None:
        layout, sender = self.game.layout, self.sender
        if sender.objective in ("direct", "honest") and layout.signals < layout.actions:
            raise InputError(
                f"the {sender.objective} sender needs a signal for each of the {layout.actions} actions, "
                f"and the game has {layout.signals}"
            )
        if self.obedience.form != "none" and not sender.learns:
            raise InputError(f"the {sender.objective} sender does not learn, so obedience.form must be none")
        if sender.estimator == "gumbel" and sender.objective != "signaling":
            raise InputError("sender.estimator=gumbel applies only to the signaling gradient (sg and sgoc)")
        if "conv" in (sender.network, self.receiver.network) and not (layout.grid and layout.state_sizes):
            raise InputError("network=conv needs a game on a grid")
        if (situations := layout.observations * self._layout.signals) > MOST_SITUATIONS:
            raise InputError(
                f"the receiver has {situations:,} pairs of observation and signal, over the limit of "
                f"{MOST_SITUATIONS:,}; use fewer signals or let it see less"
            )
        for name in ("episodes", "scoring_episodes"):
            if (steps := getattr(self, name) * layout.horizon) > MOST_BATCH_STEPS:
                raise InputError(
                    f"{name} x horizon is {steps:,} steps, over the limit of {MOST_BATCH_STEPS:,}"
                )
        for name, needs_list in (("scoring", "exact"), ("networks", "tabulated")):
            if getattr(self, name) == needs_list and not enumerable(self.game):
                raise InputError(f"{name}={needs_list}: the game has too many states to enumerate")

    @property
    def steps_per_update(self) -> int:
        batches = 2 if self.batches == "separate" and self.sender.learns else 1
        return batches * self.episodes * self.game.layout.horizon

    def init(self, key: Array) -> SignalingState:
        key, sender_key, receiver_key, units_key = jax.random.split(key, 4)
        sender = SenderLearner(self.game, self.sender, self.obedience, 0.0).init(sender_key)
        receiver = self.receiver.init(receiver_key, self._layout)
        return SignalingState(key, jnp.zeros((), jnp.int32), sender, receiver, *self._units(units_key))

    def update(self, state: SignalingState) -> tuple[SignalingState, Metrics]:
        key, play_key, replay_key, sender_key = jax.random.split(state.key, 4)
        progress = state.step / self.updates
        situations = self._layout.observations * self._layout.signals

        def learn_to_receive(
            receiver: ReceiverState, play_key: Array
        ) -> tuple[Batch, ReceiverState, Array, Array]:
            responses = self.receiver.responses(receiver, self._layout)
            players = self._players(state, self.receiver.exploring(responses), training=True)
            batch = self.receiver.corrected(rollout(self.game, players, play_key, self.episodes), responses)
            return batch, *self.receiver.update(
                receiver, self._layout, batch, state.receiver_units, progress, self._tabulates(situations)
            )

        batch, receiver, targets, receiver_loss = learn_to_receive(state.receiver, play_key)
        sender, metrics = state.sender, Metrics()
        if self.sender.learns:
            listener = state.receiver
            if self.batches == "separate":
                listener = receiver
                batch, _, targets, _ = learn_to_receive(listener, replay_key)
            sender, metrics = SenderLearner(self.game, self.sender, self.obedience, progress).update(
                sender,
                self._rows(batch),
                batch,
                self._audience(listener, targets, state.receiver_units),
                state.sender_units,
                sender_key,
            )
        state = state._replace(key=key, step=state.step + 1, sender=sender, receiver=receiver)
        return state, {"receiver_critic_loss": receiver_loss, **metrics}

    def evaluate(self, state: SignalingState) -> Metrics:
        if self._scored_exactly:
            return scores(self.game, self._visits(state))
        return sampled_scores(self.game, self._visits(state), self.scoring_episodes)

    def policies(self, state: SignalingState) -> dict[str, Array]:
        visits = self._visits(state)
        tables = {"responses": visits.responses, **language_tables(self.game, visits)}
        if enumerable(self.game):
            states = self.game.states()
            observations = jax.vmap(self.game.observation_index)(states)
            tables |= {"states": states, "observations": observations, "scheme": self.scheme(state, states)}
        return tables

    def yardstick(self) -> Yardstick | None:
        from jaxmsg.methods.signaling.yardstick import yardstick  # SciPy is slow to import

        return yardstick(self.game)

    def pictures(self) -> list[Picture]:
        return language_pictures(self.game, self._layout.signals)

    def episode(self, state: SignalingState, key: Array) -> list[Frame]:
        def play(state: SignalingState) -> tuple[Batch, Array, Array]:
            players = self._players(state, self.responses(state), training=False)
            batch = rollout(self.game, players, key, episodes_to_show(self.game))
            return batch, jax.vmap(lambda states: self.scheme(state, states))(batch.states), players.receiver

        return frames(self.game, *jax.jit(play)(state))

    def responses(self, state: SignalingState) -> Array:
        """The trained receiver's Pr(action) [observations, signals, actions]."""
        return self.receiver.responses(state.receiver, self._layout)

    def scheme(self, state: SignalingState, states: Array) -> Array:
        """The trained sender's Pr(signal) [N, signals] in `states` [N, k]."""
        return self.sender.scheme(self.game, state.sender.policy, states, training=False)

    @property
    def _layout(self) -> Layout:
        """The game's sizes, with only the signals that this sender uses."""
        return self.game.layout._replace(signals=self.sender.signal_count(self.game))

    @property
    def _scored_exactly(self) -> bool:
        return self.scoring != "sampled" and enumerable(self.game)

    def _visits(self, state: SignalingState) -> Visits:
        responses, discount = self.responses(state), self.receiver.discount
        if self._scored_exactly:
            assert enumerable(self.game)
            tables = tabulate(self.game)
            return exact_visits(tables, self.scheme(state, tables.states), responses, discount)
        key = jax.random.fold_in(state.key, 4)  # `update` takes this key's children 0 to 3
        players = self._players(state, responses, training=False)
        scheme = functools.partial(self.scheme, state)
        return sampled_visits(self.game, players, scheme, discount, self.scoring_episodes, key)

    def _tabulates(self, inputs: int) -> bool:
        if self.networks == "auto":
            return inputs <= self.episodes * played_steps(self.game)
        return self.networks == "tabulated"

    @property
    def _tabulated_game(self) -> FiniteGame | None:
        game = self.game
        return game if isinstance(game, FiniteGame) and self._tabulates(game.state_count) else None

    def _rows(self, batch: Batch) -> Rows:
        if (game := self._tabulated_game) is None:
            return Rows.per_sample(batch.states)
        return Rows(game.states(), jax.vmap(jax.vmap(game.index))(batch.states))

    def _players(self, state: SignalingState, responses: Array, *, training: bool) -> Players:
        def signal_thresholds(states: Array) -> Array:
            return thresholds(self.sender.scheme(self.game, state.sender.policy, states, training=training))

        if (game := self._tabulated_game) is None:
            return Players(signal_thresholds, responses)
        table = signal_thresholds(game.states())
        return Players(lambda states: table[jax.vmap(game.index)(states)], responses)

    def _audience(self, receiver: ReceiverState, targets: Array, units: Units) -> Audience:
        gumbel, discount = self.sender.estimator == "gumbel", self.sender.receiver_discount
        return Audience(
            responses=self.receiver.responses(receiver, self._layout),
            slopes=self.receiver.signal_slopes(receiver, self._layout) if gumbel else None,
            estimates=self.receiver.action_values(receiver, self._layout),
            targets=targets,
            discount=self.receiver.discount if discount is None else discount,
            exploration=self.receiver.exploration,
            units=units,
        )

    def _units(self, key: Array) -> tuple[Units, Units]:
        """Each agent's units, from sampled random play: learners never read the game's tables."""
        if self.rewards == "raw":
            return (Units(jnp.zeros(()), jnp.ones(())),) * 2
        layout = self.game.layout
        uniform = jnp.full((layout.observations, 1, layout.actions), 1 / layout.actions)
        players = Players(lambda states: jnp.zeros((len(states), 0)), uniform)
        batch = rollout(self.game, players, key, max(16, _STEPS_TO_MEASURE_UNITS // layout.horizon))
        return Units.measure(batch.sender_rewards, batch.counts), Units.measure(
            batch.receiver_rewards, batch.counts
        )
