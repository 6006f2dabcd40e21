import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmsg
from jaxmsg.core.draws import distinct
from jaxmsg.games.team.digits import ColourDigit, MultiStep
from jaxmsg.games.team.interface import TeamGame
from jaxmsg.games.team.levers import Levers
from jaxmsg.games.team.relay import Relay
from jaxmsg.games.team.switch_riddle import SwitchRiddle
from jaxmsg.games.team.wiring import faulty_message
from jaxmsg.methods.team.rollout import Policy, begin, by_agent, draw_starts, random_policy, rollout
from jaxmsg.presets.built_in import GAMES

KEY = jax.random.key(0)


def total_over_all_orders(agents, rule):
    """`rule(day, visits, bit, all_in)` gives whether the occupant tells, and the bit that it leaves."""
    game = SwitchRiddle(agents=agents)

    def act(memory, turn):
        (visits, bit), here = memory, by_agent(game.speaks, turn.states)
        visits += here
        tell, bit = rule(turn.states.day + 1, jnp.sum(visits * here, axis=0), bit, (visits > 0).all(axis=0))
        return (visits, bit), (here & tell).astype(int), None

    def play():
        count = game.start_count
        memory = jnp.zeros((agents, count), jnp.int8), jnp.zeros(count, bool)
        starts = jax.vmap(game.start)(jnp.arange(count))
        return rollout(game, Policy(act, memory), begin(game, starts), KEY)[0].rewards[:, 0].astype(int).sum()

    return int(jax.jit(play)())


@pytest.mark.parametrize(
    ("agents", "rule", "expected"),
    [
        (3, lambda day, visits, bit, all_in: (all_in, bit), 540),
        (3, lambda day, visits, bit, _: (day == 6, bit), 351),
        (3, lambda day, visits, bit, _: ((day == 5) & (visits == 1) | (day == 6) & (visits <= 3), bit), 390),
        (3, lambda day, visits, bit, _: ((visits == 1) & bit, bit | (visits == 1) & (day > 1)), 540),
        (4, lambda day, visits, bit, all_in: (all_in, bit), 818_520),
        (4, lambda day, visits, bit, _: (day == 10, bit), 588_464),
        (4, lambda day, visits, bit, _: ((day == 10) & (visits <= 5), bit), 599_448),
        (4, lambda day, visits, bit, _: ((day == 10) & (bit == (visits == 1)), bit ^ (visits == 1)), 812_388),
    ],
)
def test_switch_riddle_values_over_every_visit_order(agents, rule, expected):
    assert total_over_all_orders(agents, rule) == expected


def test_the_oracles_constant():
    assert SwitchRiddle().oracle == 540 / 729
    assert SwitchRiddle(agents=4).oracle == 818_520 / 4**10


def best_return(game, message):
    """Of agents that answer their own card and the partner's message as well as possible."""
    cards = jax.vmap(game.start)(jnp.arange(game.start_count))
    told = np.asarray(message(cards.digits, cards.colours))
    knows = np.stack([cards.digits[:, 0], cards.colours[:, 0], told[:, 1]], axis=1)
    group = np.unique(knows, axis=0, return_inverse=True)[1]
    pay = [jax.vmap(game.payoff, (0, None))(cards, jnp.array([own, 0])) for own in range(game.actions)]
    sums = np.array([np.bincount(group, each) for each in pay])
    first_agents_gain = (sums.max(axis=0) - sums.mean(axis=0)).sum() / len(group)
    return 2 * first_agents_gain + np.mean(pay)


def test_digit_game_values():
    colour, steps = ColourDigit(data="labels"), MultiStep(data="labels")
    assert best_return(colour, lambda digit, colour: digit % 2) == pytest.approx(4)
    assert best_return(colour, lambda digit, colour: colour) == pytest.approx(2)
    assert best_return(colour, lambda digit, colour: 0 * digit) == pytest.approx(0)
    for bits, value in enumerate([0.1, 0.2, 0.4, 0.8, 1.0]):
        assert best_return(steps, lambda digit, _, bits=bits: digit % 2**bits) == pytest.approx(value)


def test_scoring_uses_only_held_out_digits_of_the_right_class():
    game = MultiStep().loaded()
    trained, scored = (draw_starts(each, KEY, 4000) for each in (game, game.for_scoring()))
    assert (trained.images // 400 == trained.digits).all()
    assert ((scored.images - 4000) // 100 == scored.digits).all()


def test_random_play_of_levers():
    game = Levers()
    steps, _, _ = rollout(game, random_policy(), begin(game, draw_starts(game, KEY, 20_000)), KEY)
    assert steps.rewards.mean() == pytest.approx(0.67232, abs=0.005)
    assert (np.diff(np.sort(steps.states.ids[0])) > 0).all()


def test_distinct_draws_every_arrangement_once():
    grid = [(np.arange(count) + 0.5) / count for count in (5, 4, 3)]
    drawn = jax.vmap(lambda uniform: distinct(uniform, 5))(jnp.array(list(itertools.product(*grid))))
    assert sorted(map(tuple, drawn.tolist())) == list(itertools.permutations(range(5), 3))


def test_segments_restart_episodes_and_mark_their_last_step_as_truncated():
    game = MultiStep(data="labels")
    steps, last, _ = rollout(game, random_policy(), begin(game, draw_starts(game, KEY, 4)), KEY, 7)
    assert steps.states.time[:, 0].tolist() == [0, 1, 2, 3, 4, 0, 1]
    assert (np.flatnonzero(steps.ended[:, 0]).tolist(), np.flatnonzero(steps.truncated[:, 0]).tolist()) == (
        [4],
        [6],
    )
    assert last.ages.tolist() == [2] * 4


def test_a_faulty_agent_acts_at_random_whatever_its_policy():
    game = Relay(faulty=2)
    obedient = Policy(lambda memory, turn: (memory, jnp.stack([turn.states.symbol] * 3), None))
    steps, _, _ = rollout(game, obedient, begin(game, draw_starts(game, KEY, 6000)), KEY)
    assert (steps.actions[0, :2] == steps.states.symbol).all()
    assert steps.rewards.mean() == pytest.approx(1 / 3, abs=0.02)


def test_each_kind_of_faulty_message():
    actions = jnp.arange(300) % 3
    true, wrong, noise = (
        faulty_message(Relay(faulty=1, faulty_message=kind), KEY, actions, 5)
        for kind in ("action", "wrong_action", "noise")
    )
    np.testing.assert_array_equal(true, np.eye(5)[actions])
    assert (wrong[:, :3].sum(axis=1) == 1).all() and not (wrong * true).any()
    assert noise.std() == pytest.approx(math.sqrt(1 / 12), abs=0.02)


@pytest.mark.parametrize(
    "name", [name for name, preset in GAMES.items() if issubclass(preset.game, TeamGame)]
)
def test_a_built_in_game_keeps_the_contract(name):
    assert len(jaxmsg.check(name)) == 2


def test_a_broken_game_is_refused_by_its_rule():
    class OneReward(Relay):
        def step(self, key, state, actions):
            return state, jnp.zeros(()), jnp.asarray(True)

    class StrayCode(Relay):
        def observe(self, state):
            return super().observe(state) + 1

    for game, rule in (
        (OneReward(), "a reward for each of 3 agents"),
        (StrayCode(), "outside observation_sizes"),
    ):
        with pytest.raises(jaxmsg.InputError, match=rule):
            jaxmsg.train(game)
