"""Any signaling game as a PettingZoo environment, for other libraries to train on."""

from typing import Any, ClassVar

import jax
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from jaxmsg.games.signaling.interface import SignalingGame

SENDER = "sender"


@jax.jit
def _look(game: SignalingGame, state: Any) -> tuple[Any, Any]:
    return game.sender_view(state), game.observe(state).reshape(game.layout.receivers, -1)


@jax.jit
def _reset(game: SignalingGame, key: Any) -> tuple[Any, Any]:
    key, draw = jax.random.split(key)
    return key, game.reset(draw)


@jax.jit
def _step(game: SignalingGame, key: Any, state: Any, actions: Any) -> tuple[Any, ...]:
    key, draw = jax.random.split(key)
    return key, game.joint_move(game.chance(draw, ()), state, actions), *game.joint_outcome(state, actions)


class SignalingEnv(AECEnv):
    """In each step `sender` picks the signal, or one for each receiver; then `receiver_0`, ... act.

    Observations are one-hot vectors: the sender's view, or a receiver's observation and then its
    signal, which is all zeros until it has been sent. Rewards come after the last receiver's turn.
    """

    metadata: ClassVar[dict[str, Any]] = {"name": "jaxmsg_signaling_v0", "render_modes": ["rgb_array"]}
    agent_selection: str

    def __init__(self, game: SignalingGame, render_mode: str | None = None) -> None:
        super().__init__()
        self.game, self.render_mode, layout = game, render_mode, game.layout
        self._receivers = [f"receiver_{index}" for index in range(layout.receivers)]
        self.possible_agents = [SENDER, *self._receivers]
        self._key, self._state = _reset(game, seeded(None))
        sizes = layout.sender_sizes
        sees = spaces.Box(0, 1, (sum(sizes),)) if sizes else spaces.Box(-np.inf, np.inf, self._state.shape)
        says = (
            spaces.MultiDiscrete([layout.signals] * layout.heads)
            if layout.heads > 1
            else spaces.Discrete(layout.signals)
        )
        self.observation_spaces, self.action_spaces = {SENDER: sees}, {SENDER: says}
        for agent in self._receivers:
            self.observation_spaces[agent] = spaces.Box(
                0, 1, (sum(layout.observation_sizes) + layout.signals,)
            )
            self.action_spaces[agent] = spaces.Discrete(layout.actions)

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self._key, self._state = _reset(self.game, self._key if seed is None else seeded(seed))
        self.agents, self._steps = list(self.possible_agents), 0
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0.0) for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.infos: dict[str, dict[str, Any]] = {agent: {} for agent in self.agents}
        self._begin_step()

    def observe(self, agent: str) -> np.ndarray:
        layout = self.game.layout
        if agent == SENDER:
            return (
                one_hot(self._view, layout.sender_sizes) if layout.sender_sizes else self._view.astype("f4")
            )
        index = self._receivers.index(agent)
        return one_hot(
            [*self._seen[index], self._signals[index]], (*layout.observation_sizes, layout.signals)
        )

    def step(self, action: Any) -> None:
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        if not self.action_spaces[agent].contains(action):
            raise ValueError(f"{action!r} is not in {agent}'s action space, {self.action_spaces[agent]}")
        self._cumulative_rewards[agent] = 0.0
        self._clear_rewards()
        if agent == SENDER:
            self._signals[:] = action
        else:
            self._actions.append(int(action))
        if len(self._actions) < len(self._receivers):
            self.agent_selection = self._receivers[len(self._actions)]
        else:
            self._end_step()
        self._accumulate_rewards()

    def render(self) -> np.ndarray | None:
        return None if self.render_mode is None else picture(self.game, self._state)

    def close(self) -> None:
        pass

    def _begin_step(self) -> None:
        self._view, self._seen = jax.device_get(_look(self.game, self._state))
        self._signals = np.full(len(self._receivers), -1)
        self._actions: list[int] = []
        self.agent_selection = SENDER

    def _end_step(self) -> None:
        actions, horizon = np.array(self._actions, np.int32), self.game.layout.horizon
        self._key, self._state, sender, receivers, ended = _step(self.game, self._key, self._state, actions)
        self._steps += 1
        self.rewards = dict(zip(self.agents, [float(sender), *receivers.tolist()], strict=True))
        over = bool(ended) or horizon == 1
        self.terminations = dict.fromkeys(self.agents, over)
        self.truncations = dict.fromkeys(self.agents, not over and self._steps == horizon)
        self._begin_step()


def seeded(seed: int | None) -> Any:
    return jax.random.key(np.random.default_rng().integers(2**31) if seed is None else seed % 2**32)


def picture(game: Any, state: Any) -> np.ndarray:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    canvas = FigureCanvasAgg(figure := Figure((4, 4)))
    game.draw(jax.device_get(state), figure.subplots())
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]


def one_hot(codes: Any, sizes: tuple[int, ...]) -> np.ndarray:
    return np.concatenate(
        [np.arange(size) == code for code, size in zip(codes, sizes, strict=True)], dtype="f4"
    )
