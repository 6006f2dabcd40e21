"""Three ways to solve the persuasion program, by its size. `Program` verifies whatever they find."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from jaxmsg.exact.interior import interior_point
from jaxmsg.exact.linear import refinements
from jaxmsg.exact.planning import Process
from jaxmsg.exact.program import Program

# HiGHS takes minutes on sequential programs of ten times this size, where mixing policies takes a second.
_MOST_WHOLE_ENTRIES = 15_000
# States x actions x actions for one observation, past which the interior-point method goes first.
_MOST_SIMPLEX_ENTRIES = 100_000
_MOST_MIXTURE_ENTRIES = 3_000_000
_WHOLE_TOLERANCE = 1e-9
_INTERIOR_TOLERANCE = 1e-7
_MOST_ROUNDS = 4
_MOST_STAGES = 16


class Persuasion(NamedTuple):
    """`scheme` [T, A, S] is obedient and earns `optimum`; nothing obedient earns over `upper_bound`."""

    optimum: float
    receiver_return: float
    upper_bound: float
    scheme: np.ndarray
    closed: bool


def optimal_persuasion(
    process: Process, evaluations: int, tolerance: float, threshold: float = 0.0, margin: float = 0.0
) -> Persuasion | None:
    """Solve one-step and small programs whole, and others with about `evaluations` backward inductions.

    The gap is closed once it is under `tolerance` of the stakes. With a threshold or a margin, the result
    is None if no scheme was found that meets them.
    """
    program = Program(process, threshold, margin)
    if program.infeasible:
        return None
    entries = process.horizon * (process.sender.size + process.moves.nnz + program.constraints.nnz)
    if process.horizon > 1 and entries > _MOST_WHOLE_ENTRIES:
        affordable = _MOST_MIXTURE_ENTRIES // (program.constraints.shape[0] + 1)
        left = _generate_columns(program, min(evaluations, affordable), tolerance)
        # Mixing can stall, with work to spare, on payoffs that differ by many orders of magnitude.
        if left > 0 and entries <= 10 * _MOST_WHOLE_ENTRIES and program.occupancy is not None:
            _simplex(program, tolerance, True)
    else:
        _solve_whole(program)
    if program.occupancy is None:
        return None
    visits = program.occupancy.sum(axis=0)
    optimum, theirs = (process.total(visits, rewards) for rewards in (process.sender, process.receiver))
    bound = optimum + max(program.bound - program.value, 0) * (not program.closed(0))
    return Persuasion(optimum, theirs, bound, program.policy(program.occupancy), program.closed(tolerance))


def _solve_whole(program: Program) -> None:
    process = program.process
    block = np.bincount(program.observation).max() * len(process.sender) ** 2
    large = process.horizon == 1 and block > _MOST_SIMPLEX_ENTRIES
    tolerance = _INTERIOR_TOLERANCE if large else _WHOLE_TOLERANCE
    # The variables' units come from the best scheme so far, so a much better one is worth another round.
    for _ in range(_MOST_ROUNDS):
        gap = program.bound - program.value
        if large and not program.closed(tolerance):
            used = _solve_by_observation(program) | (program.honest > 0)
            _simplex(program, tolerance, used)
        # After such progress, a new round costs a large game less than all its variables would.
        if not program.bound - program.value < 1e-2 * gap or not large:
            _simplex(program, tolerance, True)
        if program.closed(tolerance) or not program.bound - program.value < gap / 2:
            return


def _simplex(program: Program, tolerance: float, used: np.ndarray | bool) -> None:
    """HiGHS on the recommendations [A, S] that are `used`."""
    if program.closed(tolerance):
        return
    process = program.process
    steps, (actions, states) = process.horizon, program.rewards.shape
    leaving = sparse.hstack([sparse.eye_array(states)] * actions)
    flow = sparse.kron(sparse.eye_array(steps), leaving, format="csr")
    if steps > 1:
        flow -= sparse.kron(sparse.eye_array(steps, k=-1), process.arrivals, format="csr")
    for occupancy, multipliers in refinements(
        np.tile(program.rewards.ravel(), steps),
        (sparse.hstack([program.constraints] * steps), program.floor),
        (flow, np.pad(process.prior, (0, (steps - 1) * states))),
        (program.ceilings() * used).ravel(),
        process.values(program.allowed(program.rewards)).ravel(),
    ):
        program.offer(occupancy.reshape(steps, actions, states))
        program.tighten(multipliers)
        if program.closed(tolerance):
            return


def _solve_by_observation(program: Program) -> np.ndarray:
    """In a one-step game each observation is a program of its own. Returns the recommendations in use."""
    process, (ceilings,) = program.process, program.ceilings()
    rewards, actions = program.allowed(program.rewards), len(ceilings)
    weights, multipliers = process.plan(rewards)[0], np.zeros(program.constraints.shape[0])
    for seen in np.unique(program.labels[0]):
        states = np.flatnonzero((program.observation == seen) & (process.prior > 0))
        rows = np.flatnonzero(program.labels[0] == seen)
        pairs, units = (program.labels[1][rows], program.labels[2][rows]), ceilings[:, states]
        entries = program.constraints[rows].tocoo()
        action, state = np.divmod(entries.col, len(process.prior))
        gains = np.zeros((actions, actions, len(states)))
        gains[action, pairs[1][entries.row], np.searchsorted(states, state)] = entries.data
        gains *= units[:, None]
        sizes = np.abs(gains).max(axis=-1)
        sizes[empty := sizes == 0] = 1
        costs = np.where(units > 0, rewards[:, states].max(axis=0) - rewards[:, states], 0) * units
        price = np.median(costs[costs > 0]) if costs.any() else 1.0
        # A variable or a constraint that is left out stays as a harmless one, which keeps the arrays dense.
        with np.errstate(all="ignore"):
            found, prices = interior_point(
                np.where(units > 0, costs / price, 1),
                gains / sizes[..., None],
                np.where(empty, -1, program.floor / sizes),
                units / process.prior[states],
            )
            weights[:, states], multipliers[rows] = found * units, (prices * price / sizes)[pairs]
    program.offer(weights)
    program.tighten(multipliers)
    return weights > 1e-6 * ceilings


def _generate_columns(program: Program, evaluations: int, tolerance: float) -> int:
    """Mix a few policies into an obedient one. Returns how many of the `evaluations` are left.

    Plain column generation stalls when there are many constraints. So the policies come from
    minimising the dual, smoothed by an entropy bonus that shrinks in stages; HiGHS then mixes them.
    """
    process, constraints = program.process, program.constraints
    dictator = process.plan(program.allowed(program.rewards))
    program.offer(dictator)
    if program.closed(tolerance):
        return evaluations
    # A recipe is the multipliers and the temperature of a soft policy, or a policy itself.
    recipes: list[tuple[np.ndarray, float] | np.ndarray] = []
    values, slacks = [], []

    def add(recipe: tuple[np.ndarray, float] | np.ndarray, policy: np.ndarray) -> np.ndarray:
        visits = process.visits(policy)
        recipes.append(recipe)
        values.append(program.worth(visits))
        slacks.append(constraints @ visits.ravel() - program.floor)
        return slacks[-1]

    def occupancy(column: int) -> np.ndarray:
        if isinstance(recipe := recipes[column], np.ndarray):
            return process.occupancy(recipe)
        return process.occupancy(process.soft_plan(program.lagrangian(recipe[0]), recipe[1])[1])

    def dual(scaled: np.ndarray, unit: float, temperature: float) -> tuple[float, np.ndarray]:
        multipliers = scaled * unit / sizes
        value, policy = process.soft_plan(program.lagrangian(multipliers), temperature * unit)
        value -= program.floor * multipliers.sum() + program.bound
        return value / unit, add((multipliers, temperature * unit), policy) / sizes

    for policy in (dictator, program.honest):
        if not policy[..., program.forbidden].any():  # a margin can forbid even honesty
            add(policy, policy)
    sizes = constraints.max(axis=1).toarray().ravel()
    sizes[sizes <= 0] = 1
    finest = np.full(len(sizes), np.inf)
    np.minimum.at(finest, constraints.tocoo().row, np.abs(constraints.data))
    scaled, unit, temperature, value = np.zeros(len(sizes)), np.inf, 0.0, program.value
    for stage in range(_MOST_STAGES):
        left = evaluations - len(values)
        if left > 0:
            stakes = program.stakes(value if value > -np.inf else min(values)) / process.horizon
            if not stakes > unit / 30:  # start afresh whenever the stakes turn out far smaller
                scaled, unit, temperature = 0 * scaled, stakes or 1.0, 0.06
            limits = {"maxfun": min(left, 150), "maxcor": 30, "ftol": 1e-12, "gtol": 1e-7}
            scaled = optimize.minimize(
                dual, scaled, (unit, temperature), "L-BFGS-B", True, bounds=optimize.Bounds(0), options=limits
            ).x
            program.tighten(scaled * unit / sizes)
            temperature /= 3
        last = len(values) >= evaluations or stage == _MOST_STAGES - 1
        for weights in _mixtures(np.array(values), np.transpose(slacks), 1e-9 * finest):
            value = float(weights @ values)
            if not (last or program.closed(tolerance, value)):
                break
            parts = (weight * occupancy(column) for column, weight in enumerate(weights) if weight)
            program.offer(functools.reduce(np.add, parts))
            if program.closed(tolerance) or value - program.value <= 0.1 * tolerance * program.stakes(value):
                break
        if last or program.closed(tolerance):
            break
    return evaluations - len(values)


def _mixtures(values: np.ndarray, slacks: np.ndarray, negligible: np.ndarray) -> Iterator[np.ndarray]:
    """Ever better weights on the policies, such that the mixed `slacks` [rows, policies] are at least 0."""
    # Soft policies leave traces of every action, which `Program.offer` removes.
    slacks = np.where(np.abs(slacks) < negligible[:, None], 0, slacks)
    budgets = np.maximum(slacks.max(axis=1, keepdims=True), 0)
    ceilings = np.divide(budgets, -slacks, out=np.ones_like(slacks), where=-slacks > budgets).min(
        0, initial=1
    )
    total = sparse.csr_array(np.ones((1, len(values)))), np.ones(1)
    for weights, _ in refinements(values, (sparse.csr_array(slacks), 0), total, ceilings, values.max()[None]):
        yield weights
