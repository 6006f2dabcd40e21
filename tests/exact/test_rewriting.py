"""Rewriting a game in a way that changes no one's choices must not change what `solve` says."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

from jaxmsg.exact import persuasion
from jaxmsg.exact.frontier import pareto_frontier
from jaxmsg.exact.planning import Process
from jaxmsg.exact.silence import silent_returns
from jaxmsg.games.signaling.files import table_game

rational = np.vectorize(Fraction, otypes=[object])
PAYOFFS = ("sender_reward", "receiver_reward")


def simplex(objective, rows, targets, basis):
    """max objective @ x over rows @ x = targets and x >= 0, in fractions, from a feasible basis."""
    table = np.array([[*row, target] for row, target in zip([*rows, objective], [*targets, 0], strict=True)])
    table = rational(table)

    def pivot(row, column):
        table[row] /= table[row, column]
        for other in np.flatnonzero(table[:, column]):
            if other != row:
                table[other] -= table[other, column] * table[row]
        basis[row] = column

    for row, column in enumerate(basis):
        pivot(row, column)
    while len(better := np.flatnonzero(table[-1, :-1] > 0)):  # Bland's rule
        limiting = np.flatnonzero(table[:-1, better[0]] > 0)
        pivot(min(limiting, key=lambda i: (table[i, -1] / table[i, better[0]], basis[i])), better[0])
    return -table[-1, -1]


def exact_optimum(game):
    sender, receiver, prior = (rational(game[key]) for key in (*PAYOFFS, "prior"))
    (states, actions), steps = sender.shape, game.get("horizon", 1)
    cells = list(itertools.product(range(steps), range(states), range(actions)))
    moves = rational(game["transition"]) if steps > 1 else None
    flow = [
        [(t == step and s == state) - (moves[s, a, state] if t == step - 1 else 0) for t, s, a in cells]
        for step, state in itertools.product(range(steps), range(states))
    ]
    obedience = [
        [
            (receiver[s, b] - receiver[s, a]) * (a == told and game["observation"][s] == seen)
            for _, s, a in cells
        ]
        for seen in np.unique(game["observation"]).tolist()
        for told, b in itertools.permutations(range(actions), 2)
    ]
    slacks = np.eye(len(flow) + len(obedience), len(obedience), -len(flow), int).tolist()
    honest = [cells.index((t, s, receiver[s].argmax())) for t in range(steps) for s in range(states)]
    return simplex(
        [sender[s, a] for _, s, a in cells] + [0] * len(obedience),
        [row + slack for row, slack in zip(flow + obedience, slacks, strict=True)],
        [*prior / prior.sum(), *[0] * (len(slacks) - states)],
        honest + list(range(len(cells), len(cells) + len(obedience))),
    )


def earned_obediently(game, scheme):
    """The sender's return under `scheme` [T, A, S], in fractions, once its obedience is asserted."""
    sender, receiver, present = (rational(game[key]) for key in (*PAYOFFS, "prior"))
    visits = 0
    for step in rational(scheme):
        joint = step.T / step.sum(axis=0)[:, None] * (present / present.sum())[:, None]
        visits = visits + joint
        if "transition" in game:
            present = np.sum(joint[..., None] * rational(game["transition"]), axis=(0, 1))
    for seen in np.unique(game["observation"]):
        terms = (visits[..., None] * (receiver[..., None] - receiver[:, None]))[game["observation"] == seen]
        assert np.all(terms.sum(axis=0) >= -2e-9 * np.abs(terms).sum(axis=0))
    return np.sum(visits * sender)


def small_game(rng, sequential):
    """Payoffs are in sixteenths or whole, so that ties are common and offsets round nothing."""
    states, actions = rng.integers(2, 4 if sequential else 6), rng.integers(2, 4 if sequential else 5)
    grain = rng.choice([1, 16])
    game = {name: np.round(rng.normal(size=(states, actions)) * 2 * grain) / grain for name in PAYOFFS}
    game["prior"] = (1 + rng.multinomial(64 - states, rng.dirichlet(np.ones(states)))) / 64
    game["observation"] = rng.integers(rng.integers(1, 3), size=states)
    if sequential:
        chances = rng.dirichlet(np.full(states, 0.5), (states, actions))
        game |= {"horizon": 3, "transition": rng.multinomial(16, chances) / 16}
    return game


def select(game, states, actions):
    chosen = {key: game[key][states] for key in ("prior", "observation")}
    chosen |= {key: game[key][states][:, actions] for key in PAYOFFS}
    if "transition" in game:
        chosen["transition"] = game["transition"][states][:, actions][..., states]
    return game | chosen


def rewritten(game, rng):
    """The same game in another form, and the scale and the shift of the sender's returns."""
    (states, actions), steps = game["sender_reward"].shape, game.get("horizon", 1)
    # A state of probability 0, a twin action and a dominated one.
    game = select(game, [*range(states), 0], [*range(actions), rng.integers(actions), 0])
    game["prior"][-1] = 0
    if steps > 1:
        game["transition"][..., -1] = 0
    for name in PAYOFFS:
        game[name][-1] = np.round(rng.normal(size=actions + 2) * 10.0 ** rng.integers(13))
    game["receiver_reward"][:, -1] = game["receiver_reward"].min(axis=1) - 10.0 ** rng.integers(13)
    game["sender_reward"][:, -1] = rng.choice([-1, 1]) * 10.0 ** rng.integers(13)
    # Offsets for each state. Where the sender can steer, its own must be the same everywhere.
    offsets = np.round(
        rng.normal(size=(2, states + 1)) * 10.0 ** rng.integers([[7], [13]], size=(2, states + 1))
    )
    offsets[0] = offsets[0, 0] if steps > 1 else offsets[0]
    scales = 2.0 ** rng.integers(-40, 7, size=2)
    for name, offset, scale in zip(PAYOFFS, offsets, scales, strict=True):
        game[name] = (game[name] + offset[:, None]) * scale
    shift = steps * (game["prior"] @ offsets[0])
    return select(game, rng.permutation(states + 1), rng.permutation(actions + 2)), scales[0], shift


def process_of(game):
    states, actions = game["sender_reward"].shape
    tables = {key: np.asarray(value).tolist() for key, value in game.items()}
    return Process.of(table_game(tables | {"states": list(range(states)), "actions": list(range(actions))}))


def check_rewriting(seed, sequential, accuracy=1e-6):
    rng = np.random.default_rng(seed)
    plain = small_game(rng, sequential)
    game, scale, shift = rewritten(plain, rng)
    exact, process = float(exact_optimum(plain)), process_of(game)
    best = persuasion.optimal_persuasion(process, 3000, accuracy / 100)
    found = [best.optimum, best.upper_bound, float(earned_obediently(game, best.scheme))]
    np.testing.assert_allclose(np.divide(found, scale) - shift, exact, rtol=0, atol=accuracy)
    return process_of(plain), process, scale, shift


@pytest.mark.parametrize(("sequential", "games"), [(False, 60), (True, 15)])
def test_a_rewritten_game_has_the_exact_optimum_and_the_same_silence(sequential, games):
    for seed in range(games):
        plain, process, scale, shift = check_rewriting(seed, sequential)
        before, after = silent_returns(plain), silent_returns(process)
        if not sequential or (before and after):
            assert after[0] / scale - shift == pytest.approx(before[0], abs=1e-6)


@pytest.mark.parametrize(
    ("limit", "sequential", "accuracy"),
    [("_MOST_SIMPLEX_ENTRIES", False, 1e-6), ("_MOST_WHOLE_ENTRIES", True, 1e-3)],
)
def test_the_methods_for_large_games_agree_with_the_exact_optimum(limit, sequential, accuracy, monkeypatch):
    monkeypatch.setattr(persuasion, limit, 0)
    for seed in range(100, 110):
        check_rewriting(seed, sequential, accuracy)


def check_extremes(seed, sequential):
    rng = np.random.default_rng(seed)
    game = small_game(rng, sequential)
    for name in rng.choice(PAYOFFS, 2):
        game[name].flat[rng.integers(game[name].size)] = -(10.0 ** rng.integers(3, 13))
    exact, best = float(exact_optimum(game)), persuasion.optimal_persuasion(process_of(game), 3000, 1e-6)
    found = [best.optimum, best.upper_bound, float(earned_obediently(game, best.scheme))]
    np.testing.assert_allclose(found, exact, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(("sequential", "games"), [(False, 60), (True, 15)])
def test_ruinous_payoffs_in_single_cells_leave_the_optimum_exact(sequential, games):
    for seed in range(games):
        check_extremes(seed, sequential)


@pytest.mark.parametrize("sequential", [False, True])
def test_an_action_that_ruins_both_changes_no_reference_return(sequential):
    for seed in range(10):
        plain = small_game(np.random.default_rng(seed), sequential)
        states, actions = plain["sender_reward"].shape
        game = select(plain, list(range(states)), [*range(actions), 0])
        for name in PAYOFFS:
            game[name][:, -1] = -1e12

        def references(process):
            policies = process.myopic_policy(), process.plan(process.sender)
            return [*map(process.returns, policies), *pareto_frontier(process)]

        np.testing.assert_allclose(references(process_of(game)), references(process_of(plain)), atol=1e-9)
