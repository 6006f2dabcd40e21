import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmsg
from jaxmsg.games.signaling.reaching_goals import ReachingGoals

UP, DOWN, LEFT, RIGHT = range(4)


@pytest.mark.parametrize(
    "changes",
    [{}, {"game.size": 2}, {"game.aligned": True}, {"game.size": 4, "game.wrap": True}, {"game.size": 9}],
)
def test_keeps_the_contract(changes):
    checked = jaxmsg.check("reaching-goals", set=changes)
    assert len(checked) == (2 if changes.get("game.size") == 9 else 3)


@pytest.mark.parametrize("aligned", [False, True])
def test_several_ships_and_a_partial_view_keep_the_contract(aligned):
    changes = {"game.receivers": 3, "game.sender_sees": "own-goal", "game.aligned": aligned}
    assert len(jaxmsg.check("reaching-goals", set=changes)) == 2


def test_any_ship_pays_the_sender_and_each_pays_only_its_own_receiver():
    game, state = ReachingGoals(receivers=2), jnp.array([1, 7, 0, 8, 6])
    sender, receivers = game.rewards(state, jnp.array([LEFT, RIGHT]))
    np.testing.assert_allclose([sender, *receivers], [20, -5, -5 / 2**0.5], rtol=1e-6)
    assert game.rewards(state, jnp.array([DOWN, RIGHT]))[0] == pytest.approx(-5 * (0.5 + 1) / 2)
    # The second ship is on the first receiver's goal, which stays.
    assert game.move(jnp.zeros(2, int), state, jnp.array([LEFT, RIGHT])).tolist() == [0, 8, 1, 8, 6]
    assert ReachingGoals(receivers=2, receiver_sees="position+goal").observe(state).tolist() == [
        [1, 8],
        [7, 6],
    ]


def test_the_sender_sees_what_it_is_allowed():
    state = jnp.array([1, 0, 8])
    assert ReachingGoals(sender_sees="own-goal").sender_view(state).tolist() == [1, 0]
    assert ReachingGoals(sender_sees="receiver-goal").sender_view(state).tolist() == [1, 8]


def test_counts_its_states():
    games = ReachingGoals(), ReachingGoals(size=5), ReachingGoals(aligned=True)
    assert [game.state_count for game in games] == [576, 14_400, 72]


@pytest.mark.parametrize(("wrap", "cells"), [(False, [0, 3, 0, 1]), (True, [6, 3, 2, 1])])
def test_moves_from_the_corner(wrap, cells):
    move = jax.vmap(ReachingGoals(wrap=wrap).move, (None, None, 0))
    assert (
        move(jnp.zeros(1, int), jnp.array([0, 8, 4]), jnp.array([UP, DOWN, LEFT, RIGHT]))[:, 0].tolist()
        == cells
    )


def test_pays_the_goal_or_the_distance():
    game, state = ReachingGoals(), jnp.array([1, 0, 8])
    np.testing.assert_allclose(game.rewards(state, LEFT), [20, -5])
    np.testing.assert_allclose(game.rewards(state, DOWN), [-2.5, -2.5])


def test_only_a_reached_goal_reappears():
    moved = jax.vmap(ReachingGoals().move, (0, None, None))(
        jnp.arange(64)[:, None], jnp.array([1, 0, 8]), LEFT
    )
    assert np.bincount(moved[:, 1]).tolist() == [0] + [8] * 8
    assert set(moved[:, 2].tolist()) == {8}


def test_the_receiver_sees_what_it_is_allowed():
    views = ("nothing", "position", "position+goal")
    seen = [ReachingGoals(receiver_sees=view).observe(jnp.array([1, 0, 8])).tolist() for view in views]
    assert seen == [[], [1], [1, 8]]
