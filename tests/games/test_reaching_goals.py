import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmsg
from jaxmsg.games.reaching_goals import ReachingGoals

UP, DOWN, LEFT, RIGHT = range(4)


@pytest.mark.parametrize(
    "changes",
    [{}, {"game.size": 2}, {"game.aligned": True}, {"game.size": 4, "game.wrap": True}, {"game.size": 9}],
)
def test_keeps_the_contract(changes):
    checked = jaxmsg.check("reaching-goals", set=changes)
    assert len(checked) == (2 if changes.get("game.size") == 9 else 3)


def test_counts_its_states():
    games = ReachingGoals(), ReachingGoals(size=5), ReachingGoals(aligned=True)
    assert [game.state_count for game in games] == [576, 14_400, 72]


@pytest.mark.parametrize(("wrap", "cells"), [(False, [0, 3, 0, 1]), (True, [6, 3, 2, 1])])
def test_moves_from_the_corner(wrap, cells):
    move = jax.vmap(ReachingGoals(wrap=wrap).move, (None, None, 0))
    assert move(0, jnp.array([0, 8, 4]), jnp.array([UP, DOWN, LEFT, RIGHT]))[:, 0].tolist() == cells


def test_pays_the_goal_or_the_distance():
    game, state = ReachingGoals(), jnp.array([1, 0, 8])
    np.testing.assert_allclose(game.rewards(state, LEFT), [20, -5])
    np.testing.assert_allclose(game.rewards(state, DOWN), [-2.5, -2.5])


def test_only_a_reached_goal_reappears():
    moved = jax.vmap(ReachingGoals().move, (0, None, None))(jnp.arange(64), jnp.array([1, 0, 8]), LEFT)
    assert np.bincount(moved[:, 1]).tolist() == [0] + [8] * 8
    assert set(moved[:, 2].tolist()) == {8}


def test_the_receiver_sees_what_it_is_allowed():
    views = ("nothing", "position", "position+goal")
    seen = [ReachingGoals(receiver_sees=view).observe(jnp.array([1, 0, 8])).tolist() for view in views]
    assert seen == [[], [1], [1, 8]]
