"""Pistonball, with the rules and rewards that InfoPG was published on."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmsg.core.draws import below
from jaxmsg.core.settings import setting
from jaxmsg.games.team import ball_physics
from jaxmsg.games.team.ball_physics import HALF_HEAD, PITCH, RADIUS, WALL, Ball, centres
from jaxmsg.games.team.interface import TeamGame, TeamLayout

LOWEST, HIGHEST, STROKE = 491.0, 427.0, 4.0
_SIGHT = 100.0
_STEP_COST, _FINISHING_BONUS, _BONUS_STEPS = 0.007, 0.25, 100


class Table(NamedTuple):
    """`heights` [N] are y coordinates, and `first_edge` is where the ball's left edge started."""

    ball: Ball
    heights: Array
    first_edge: Array
    time: Array


class Pistonball(TeamGame):
    """A row of pistons must roll a ball to the left wall."""

    agents: int = setting(5, "number of pistons", ge=3, le=256)
    steps: int = setting(200, "time limit", ge=1, le=10_000)
    local_share: float = setting(1.0, "weight of the local reward; the global one has the rest", ge=0, le=1)
    shaping: bool = setting(
        True, "InfoPG's scale, step cost and finishing bonus; false: PettingZoo's rewards"
    )
    sees_velocity: bool = setting(False, "a piston that sees the ball also sees its velocity and spin")

    @property
    def layout(self) -> TeamLayout:
        return TeamLayout(self.agents, 3, self.steps, truncated=True, action_names=("down", "stay", "up"))

    def reset(self, key: Array) -> Table:
        luck = jax.random.uniform(key, (self.agents + 3,))
        x = jnp.maximum(WALL + RADIUS + 1, PITCH * self.agents - 60 + below(luck[0], 61))
        ball = Ball.released(x, 395.0 + below(luck[1], 31), 6 * np.pi * (2 * luck[2] - 1))
        return self.placed(ball, LOWEST - STROKE * below(luck[3:], 8))

    def placed(self, ball: Ball, heights: Array) -> Table:
        return Table(ball, heights, _left_edge(ball), jnp.zeros((), int))

    def observe(self, state: Table) -> Array:
        ball, places = state.ball, np.arange(self.agents)
        raised = jnp.pad((LOWEST - state.heights) / (LOWEST - HIGHEST), 1)
        offset = ball.x - centres(places)
        visible = jnp.abs(offset) < _SIGHT
        of_ball: list[Any] = [1, offset / _SIGHT, (LOWEST - ball.y) / _SIGHT]
        of_ball += [ball.vx / 200, ball.vy / 200, ball.spin / 20] if self.sees_velocity else []
        around = [raised[:-2], raised[1:-1], raised[2:], places == 0, places == self.agents - 1]
        return jnp.stack([*around, *(visible * value for value in of_ball)], axis=-1, dtype=jnp.float32)

    def step(self, key: Array, state: Table, actions: Array) -> tuple[Table, Array, Array]:
        heights = jnp.clip(state.heights - STROKE * (actions - 1), HIGHEST, LOWEST)
        ball, places = ball_physics.advance(state.ball, state.heights, heights), np.arange(self.agents)
        edge, arrived = _left_edge(ball), _arrived(ball)
        gained = _left_edge(state.ball) - edge
        nearest = jnp.abs(centres(places) - HALF_HEAD - edge).argmin()
        local = 0.5 * gained * (jnp.abs(places - nearest) <= 1)
        shared = 100 * gained / (state.first_edge - WALL) - 0.1 * ~arrived
        rewards = self.local_share * local + (1 - self.local_share) * shared
        if self.shaping:
            early = arrived & (state.time < _BONUS_STEPS)
            rewards = rewards / (4 * self.agents - 8) - _STEP_COST + _FINISHING_BONUS * early
        return Table(ball, heights, state.first_edge, state.time + 1), rewards, arrived

    def script(self, state: Table) -> Array:
        """Rise if the ball is just to the left, and sink otherwise. It needs no message."""
        behind = centres(np.arange(self.agents)) - state.ball.x
        return jnp.where((behind > 0) & (behind < _SIGHT), 2, 0)

    def outcome(self, state: Table, returns: Array) -> dict[str, Array]:
        return {"score": _arrived(state.ball), "team_return": returns.sum()}

    def draw(self, state: Table, ax: Any) -> None:
        from matplotlib.patches import Circle

        places, right = np.arange(self.agents), WALL + PITCH * self.agents
        colours = np.where(places == self.faulty, "tab:red", "tab:blue")
        ax.bar(np.asarray(centres(places)), 520 - state.heights + 5, 38, state.heights - 5, color=colours)
        ax.add_patch(Circle((float(state.ball.x), float(state.ball.y)), RADIUS, color="tab:orange"))
        ax.vlines([WALL, right], 320, 520, color="black")
        ax.set(xlim=(WALL - 10, right + 10), ylim=(520, 320), aspect="equal")
        ax.set_axis_off()


def _left_edge(ball: Ball) -> Array:
    return jnp.trunc(ball.x - RADIUS)


def _arrived(ball: Ball) -> Array:
    return _left_edge(ball) <= WALL + 1
