import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmsg
from jaxmsg.games.team.coin_game import CoinGame
from jaxmsg.games.team.navigation import Navigation
from jaxmsg.games.team.stag_hunt import StagHunt
from jaxmsg.methods.team.rollout import Policy, begin, draw_starts, rollout

pytestmark = pytest.mark.usefixtures("unoptimised")

KEY, STAY = jax.random.key(0), jnp.zeros(2, int)


def standing(game, agents, **changes):
    return game.step(KEY, game.reset(KEY)._replace(agents=jnp.asarray(agents), **changes), STAY)


def test_navigation_pays_when_both_tiles_are_covered():
    game = Navigation()
    tiles = game.reset(KEY).objects
    assert standing(game, tiles)[1].tolist() == [1, 1]
    assert standing(game, [tiles[0], tiles[0]])[1].tolist() == [0, 0]


def test_moves_stop_at_the_wall():
    game = Navigation()
    state = game.reset(KEY)._replace(agents=jnp.array([[0, 0], [2, 2]]))
    assert game.step(KEY, state, jnp.array([1, 4]))[0].agents.tolist() == [[0, 0], [3, 2]]


@pytest.mark.parametrize(("payoff", "expected"), [("linear", 4), ("squared", 12)])
def test_coins_pay_at_the_last_step_only(payoff, expected):
    game = CoinGame(payoff=payoff)
    start = game.reset(KEY)
    taken = np.zeros(3, int)
    taken[np.asarray(game.colours(start))] = 3, 2, 1
    available = (np.arange(4) >= taken[:, None]).ravel()
    assert standing(game, start.agents, available=available, time=8)[1].tolist() == [0, 0]
    assert standing(game, start.agents, available=available, time=9)[1].tolist() == [expected] * 2


def test_no_agent_and_no_graph_is_shown_anothers_colour():
    game = CoinGame()
    one, other = (game.reset(KEY)._replace(secret=jnp.asarray(secret)) for secret in (0.05, 0.25))
    assert (game.colours(one) == game.colours(other)).tolist() == [True, False, False]
    np.testing.assert_array_equal(game.observe(one)[0], game.observe(other)[0])
    np.testing.assert_array_equal(game.nodes(one), game.nodes(other))


def test_a_stag_takes_two_and_an_apple_is_split():
    game = StagHunt()
    start = game.reset(KEY)
    stag, apple = start.objects[0], start.objects[-1]
    assert standing(game, [stag, start.agents[1]])[1].tolist() == [0, 0]
    caught, rewards, _ = standing(game, [stag, stag + 1])
    assert (rewards.tolist(), bool(caught.available[0]), int(caught.secret)) == ([10, 10], False, 1)
    assert standing(game, [apple, apple])[1].tolist() == [0.5, 0.5]


def test_things_grow_back_in_twenty_steps_on_average():
    game = StagHunt(steps=300)
    starts = draw_starts(game, KEY, 700)
    starts = starts._replace(available=jnp.zeros_like(starts.available))
    still = Policy(lambda memory, turn: (memory, jnp.zeros_like(turn.previous), None))
    available = rollout(game, still, begin(game, starts), KEY)[0].states.available
    assert available[-1].all()
    assert available.argmax(axis=0).mean() == pytest.approx(20, abs=1)


def test_nothing_overlaps_at_the_start():
    game = StagHunt(agents=4, size=7)
    starts = jax.device_get(draw_starts(game, KEY, 500))
    corners = [starts.objects[:, :3] + np.array(shift) for shift in ((0, 1), (1, 0), (1, 1))]
    cells = np.concatenate([starts.agents, starts.objects, *corners], axis=1)
    assert cells.min() == 0 and cells.max() == 6
    assert (np.diff(np.sort(cells @ [7, 1])) > 0).all()
    with pytest.raises(jaxmsg.InputError, match="too small"):
        jaxmsg.check("stag-hunt", set={"game.size": 5})
