"""What the trainers of n-agent games share: sizes, scoring and animation."""

import abc
from collections.abc import Callable
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.core.batching import row
from jaxmsg.core.drawing import Choice, Frame
from jaxmsg.core.errors import InputError
from jaxmsg.core.settings import setting
from jaxmsg.core.trainer import Metrics, Trainer
from jaxmsg.games.team.interface import TeamGame
from jaxmsg.learning.returns import RewardNormaliser, lambda_returns
from jaxmsg.methods.team.rollout import Policy, Position, Steps, begin, draw_starts, random_policy, rollout

MOST_BATCH_STEPS = 2**24
MOST_EXACT_STARTS = 2**24
_EPISODES_AT_ONCE = 1024
_EPISODES_FOR_UNITS = 256
_MOST_FRAMES = 60
_MOST_AGENTS_SHOWN = 5


class TeamTrainer(Trainer):
    """A subclass gives `policy`, and gets `evaluate` and `episode`."""

    game: TeamGame
    evaluations: int = 20
    episodes: int = setting(64, "episodes played in parallel for each update", ge=1)
    scoring: Literal["auto", "exact", "sampled"] = setting(
        "auto",
        "auto: exact if nothing is random after the start, and there are at most scoring_episodes starts",
    )
    scoring_episodes: int = setting(2048, "episodes behind each sampled score", ge=2, le=MOST_EXACT_STARTS)
    standardise: bool = setting(True, "standardise returns by their mean and deviation under random play")

    @abc.abstractmethod
    def policy(self, state: Any, game: TeamGame, starts: Any) -> Policy:
        """The agents as they are scored. Notes may be a dict with their `probabilities` [A, E, actions]."""

    @property
    def greedy_policy(self) -> bool:
        """Whether `policy` is deterministic."""
        return False

    def check(self) -> None:
        if (steps := self.steps_per_update * self.game.layout.agents) > MOST_BATCH_STEPS:
            raise InputError(f"a batch has {steps:,} agent steps, over the limit of {MOST_BATCH_STEPS:,}")
        if self.scoring == "exact" and not self._enumerable(MOST_EXACT_STARTS):
            raise InputError(
                f"scoring=exact needs greedy agents, none faulty, and a game that lists at most "
                f"{MOST_EXACT_STARTS:,} starts"
            )

    @property
    def steps_per_update(self) -> int:
        return self.episodes * self.game.layout.horizon

    def units(self, key: Array, discount: float) -> RewardNormaliser:
        if not self.standardise:
            return RewardNormaliser(jnp.zeros(()), jnp.ones(()))
        start_key, key = jax.random.split(key)
        starts = draw_starts(self.game, start_key, _EPISODES_FOR_UNITS)
        steps, _, _ = rollout(self.game, random_policy(), begin(self.game, starts), key)
        weights, blank = jnp.broadcast_to(1.0 * steps.live[:, None], steps.rewards.shape), 0 * steps.rewards
        flags = (steps.ended, steps.truncated, discount, 1.0)
        returns = lambda_returns(steps.rewards, blank, *flags)
        if self.game.layout.truncated:
            # Bootstrap the time limit with the mean return m, which solves m = mean(returns + beyond * m).
            beyond = lambda_returns(blank, blank + 1, *flags)
            left = jnp.maximum(1 - jnp.average(beyond, weights=weights), 1e-2)
            returns += beyond * jnp.average(returns, weights=weights) / left
        return RewardNormaliser.measure(returns, weights)

    def evaluate(self, state: Any) -> Metrics:
        return self.scores(state)

    def scores(self, state: Any, other: Callable[[TeamGame, Any], Policy] | None = None) -> Metrics:
        """The game's metrics, averaged over every start or over sampled ones, for `policy` or an `other`."""
        game = self.game.for_scoring()
        most = {"auto": self.scoring_episodes, "exact": MOST_EXACT_STARTS, "sampled": 0}[self.scoring]
        exact = self._enumerable(most)
        total = (exact and game.start_count) or self.scoring_episodes
        parts = -(-total // _EPISODES_AT_ONCE)
        indices = -(-total // parts)

        def play_part(part: Array) -> Metrics:
            start_key, key = jax.random.split(jax.random.fold_in(self.scoring_key(state), part))
            index = part * indices + jnp.arange(indices)
            starts = jax.vmap(game.start)(index % total) if exact else draw_starts(game, start_key, indices)
            policy = other(game, starts) if other else self.policy(state, game, starts)
            steps, last, _ = rollout(game, policy, begin(game, starts), key)
            returns = steps.rewards.sum(axis=0)
            each = jax.vmap(game.outcome, (0, 1))(last.states, returns)
            each |= {"mean_return": returns.mean(axis=0), "episode_length": last.ages}
            return {name: jnp.sum(1.0 * value, where=index < total) for name, value in each.items()}

        return {name: sums.sum() / total for name, sums in jax.lax.map(play_part, jnp.arange(parts)).items()}

    def scoring_key(self, state: Any) -> Array:
        """A key independent of those that `update` uses, so that scoring does not affect training."""
        return jax.random.fold_in(state.key, 2**30)

    def play(
        self, state: Any, key: Array, count: int, game: TeamGame | None = None
    ) -> tuple[Steps, Position]:
        """`count` whole episodes of `policy`, on the training data unless another `game` is given."""
        game, (start_key, key) = game or self.game, jax.random.split(key)
        starts = draw_starts(game, start_key, count)
        return rollout(game, self.policy(state, game, starts), begin(game, starts), key)[:2]

    def chances(self, state: Any, steps: Steps) -> Array:
        """The probabilities [T, A, E, actions] that an animation shows."""
        noted = isinstance(steps.notes, dict) and "probabilities" in steps.notes
        return (
            steps.notes["probabilities"] if noted else jax.nn.one_hot(steps.actions, self.game.layout.actions)
        )

    def episode(self, state: Any, key: Array) -> list[Frame]:
        def play(trainer: TeamTrainer, state: Any) -> tuple[Steps, Position, Array]:
            steps, last = trainer.play(state, key, 1, trainer.game.for_scoring())
            return steps, last, trainer.chances(state, steps)

        steps, last, chances = jax.device_get(jax.jit(play)(self, state))
        layout, length = self.game.layout, min(int(last.ages[0]), _MOST_FRAMES)
        names = layout.action_names or [str(action) for action in range(layout.actions)]
        totals = np.cumsum(steps.rewards[:, :, 0].mean(axis=1))

        def frame(caption: str, shown: Any, time: int) -> Frame:
            choices = [
                Choice(f"agent {agent}", names, chances[time, agent, 0], int(action))
                for agent, action in enumerate(steps.actions[time, :_MOST_AGENTS_SHOWN, 0])
            ]
            return Frame(caption, lambda ax: self.game.draw(shown, ax), choices)

        frames = [
            frame(f"step {time + 1}, mean return {totals[time]:.3g}", row(steps.states, (time, 0)), time)
            for time in range(length)
        ]
        if length == last.ages[0]:
            frames.append(frame(f"the end, mean return {totals[-1]:.3g}", row(last.states, 0), length - 1))
        return frames

    def _enumerable(self, most: int) -> bool:
        count = self.game.start_count
        return self.greedy_policy and self.game.faulty < 0 and count is not None and count <= most
