"""Any n-agent game as a PettingZoo parallel environment."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from jaxmsg.games.signaling.pettingzoo_env import one_hot, picture, seeded
from jaxmsg.games.team.interface import TeamGame, observation_shape
from jaxmsg.games.team.wiring import delivered, faulty_message, with_faulty


def _view(game: TeamGame, state: Any, sent: Any) -> tuple[Any, Any, Any]:
    heard = delivered(game, game.hears(state)[:, None], sent[:, None])[:, 0]
    return game.observe(state), heard, game.legal(state)


@jax.jit
def _reset(game: TeamGame, key: Any, blank: Any) -> tuple[Any, ...]:
    key, draw = jax.random.split(key)
    state = game.reset(draw)
    return key, state, _view(game, state, blank)


@jax.jit
def _step(game: TeamGame, key: Any, state: Any, actions: Any, bits: Any) -> tuple[Any, ...]:
    key, draw, fault_key, message_key = jax.random.split(key, 4)
    legal = game.legal(state)
    fault = jax.random.categorical(fault_key, jnp.log(1.0 * legal[game.faulty]))
    actions = jnp.where(legal[np.arange(len(legal)), actions], actions, legal.argmax(axis=1))
    bits = with_faulty(game, bits, faulty_message(game, message_key, fault, bits.shape[1]))
    following, rewards, ended = game.step(draw, state, with_faulty(game, actions, fault))
    return (
        key,
        following,
        rewards,
        ended,
        _view(game, following, game.speaks(state)[:, None] * (2.0 * bits - 1)),
    )


class TeamEnv(ParallelEnv):
    """Codes are observed as one-hot vectors. An illegal action counts as the first legal one.

    With `bits`, an agent gives its action followed by that many message bits. They are appended to the next
    observation of each agent that hears it, as -1 or 1, with 0 for no message.
    """

    metadata: ClassVar[dict[str, Any]] = {"name": "jaxmsg_team_v0", "render_modes": ["rgb_array"]}

    def __init__(self, game: TeamGame, render_mode: str | None = None, bits: int = 0) -> None:
        self.game, self.render_mode, layout = jax.device_put(game), render_mode, game.layout
        self.possible_agents = [f"agent_{index}" for index in range(layout.agents)]
        self._blank, self._key = np.zeros((layout.agents, bits), np.float32), seeded(None)
        own = sum(layout.observation_sizes) if layout.observation_sizes else observation_shape(game).shape[1]
        size = own + bits * (1 if layout.anonymous else layout.agents)
        self.observation_spaces = {
            agent: spaces.Box(-np.inf, np.inf, (size,)) for agent in self.possible_agents
        }
        self.action_spaces = {
            agent: spaces.MultiDiscrete([layout.actions, *[2] * bits])
            if bits
            else spaces.Discrete(layout.actions)
            for agent in self.possible_agents
        }

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Any]:
        self._key, self._state, view = _reset(
            self.game, self._key if seed is None else seeded(seed), self._blank
        )
        self.agents, self._steps = list(self.possible_agents), 0
        return self._observations(view)

    def step(self, actions: dict[str, Any]) -> tuple[Any, Any, Any, Any, Any]:
        if not (agents := self.agents):
            raise ValueError("the episode is over; call reset")
        for agent in agents:
            if not self.action_spaces[agent].contains(action := actions.get(agent)):
                raise ValueError(f"{action!r} is not in {agent}'s action space, {self.action_spaces[agent]}")
        joint = np.array([actions[agent] for agent in agents], np.int32).reshape(len(agents), -1)
        self._key, self._state, rewards, ended, view = _step(
            self.game, self._key, self._state, joint[:, 0], joint[:, 1:]
        )
        self._steps += 1
        late = self._steps == self.game.layout.horizon and not ended
        truncated = late and self.game.layout.truncated
        terminated = bool(ended) or (late and not truncated)
        self.agents = [] if terminated or truncated else agents
        observations, infos = self._observations(view)
        paid = dict(zip(agents, rewards.tolist(), strict=True))
        return observations, paid, dict.fromkeys(agents, terminated), dict.fromkeys(agents, truncated), infos

    def render(self) -> np.ndarray | None:
        return None if self.render_mode is None else picture(self.game, self._state)

    def _observations(self, view: Any) -> tuple[Any, Any]:
        observations, infos, sizes = {}, {}, self.game.layout.observation_sizes
        for agent, seen, heard, legal in zip(self.possible_agents, *jax.device_get(view), strict=True):
            observations[agent] = np.concatenate([one_hot(seen, sizes) if sizes else seen, heard], dtype="f4")
            masks = (legal.astype(np.int8), *np.ones((self._blank.shape[1], 2), np.int8))
            infos[agent] = {"action_mask": masks if len(masks) > 1 else masks[0]}
        return observations, infos
