"""Optimal persuasion of a myopic receiver, as a linear program over occupancy measures.

    maximise  sum x(t, s, a) R_sender(s, a)
    such that sum_{t, s: observation(s) = o} x(t, s, a) (R_receiver(s, a) - R_receiver(s, a')) >= 0

for every o, a and a'. The sender may use the time step; the receiver does not see it. For any
multipliers on these constraints, backward induction on the Lagrangian gives an upper bound, so the
bound needs no trust in the solver that found them.
"""

from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from jaxmsg.exact.planning import Process

# HiGHS takes minutes on whole programs of ten times this size, where mixing policies takes a second.
_MOST_WHOLE_ENTRIES = 15_000
_MOST_MIXTURE_ENTRIES = 3_000_000


class Persuasion(NamedTuple):
    """`occupancy` [T, A, S] is obedient and earns `optimum`; nothing obedient earns over `upper_bound`."""

    optimum: float
    upper_bound: float
    occupancy: np.ndarray
    closed: bool


class _Program:
    """The program in units where each agent's rewards span 1, so that tolerances suit any game."""

    def __init__(self, process: Process, tolerance: float) -> None:
        self.process, self._tolerance = process, tolerance
        self.scale = float(np.ptp(process.sender)) or 1.0
        self.rewards = process.sender / self.scale
        actions, states = self.rewards.shape
        gains = (process.receiver[:, None] - process.receiver) / (np.ptp(process.receiver) or 1.0)
        gains[np.abs(gains) < 1e-6] = 0
        action, other, state = np.indices(gains.shape)
        constraint = (process.observations[state] * actions + action) * actions + other
        # Where a deviation never loses, obedience just forbids the states where it gains.
        open_question = np.isin(constraint, constraint[gains > 0])
        self.forbidden = np.any((gains < 0) & ~open_question, axis=1)
        kept = open_question & np.isin(constraint, constraint[gains < 0])
        used, rows = np.unique(constraint[kept], return_inverse=True)
        position = (rows, (action * states + state)[kept])
        self.constraints = sparse.csr_array((gains[kept], position), (len(used), actions * states))

    def best_response(self, multipliers: np.ndarray, temperature: float = 0.0) -> tuple[float, np.ndarray]:
        shaped = self.rewards + (multipliers @ self.constraints).reshape(self.rewards.shape)
        return self.process.plan(np.where(self.forbidden, -np.inf, shaped), temperature)

    def value(self, occupancy: np.ndarray) -> float:
        return float(np.sum(occupancy * self.rewards))

    def closed(self, value: float, bound: float) -> bool:
        random = self.value(self.process.occupancy(self.process.random_policy()))
        return bool(bound - value <= max(self._tolerance * abs(bound - random), 1e-6 * self.process.horizon))


def optimal_persuasion(process: Process, evaluations: int, tolerance: float) -> Persuasion:
    """Solve small programs whole, and large ones with about `evaluations` backward inductions.

    The gap is closed once it is under `tolerance` of the way from random play to the bound.
    """
    program = _Program(process, tolerance)
    if (
        process.horizon * (process.sender.size + process.moves.nnz + program.constraints.nnz)
        <= _MOST_WHOLE_ENTRIES
    ):
        occupancy, bound = _solve_whole(program)
    else:
        affordable = _MOST_MIXTURE_ENTRIES // (program.constraints.shape[0] + 1)
        occupancy, bound = _generate_columns(program, min(evaluations, affordable))
    value = program.value(occupancy)
    bound = max(bound, value)
    return Persuasion(value * program.scale, bound * program.scale, occupancy, program.closed(value, bound))


def _maximise(objective: np.ndarray, slack: sparse.sparray, **rest: object) -> tuple[np.ndarray, np.ndarray]:
    """The best x with slack @ x >= 0, and the multipliers of those rows."""
    result = optimize.linprog(-objective, -slack, np.zeros(slack.shape[0]), method="highs", **rest)
    if not result.success:
        raise RuntimeError(f"HiGHS could not solve the persuasion program: {result.message}")
    return np.maximum(result.x, 0), np.maximum(-result.ineqlin.marginals, 0)


def _solve_whole(program: _Program) -> tuple[np.ndarray, float]:
    process = program.process
    steps, (actions, states) = process.horizon, program.rewards.shape
    leaving = sparse.hstack([sparse.eye_array(states)] * actions)
    flow = sparse.kron(sparse.eye_array(steps), leaving)
    if steps > 1:
        flow -= sparse.kron(sparse.eye_array(steps, k=-1), process.moves.T)
    ceilings = np.tile(np.where(program.forbidden, 0, np.inf).ravel(), steps)
    occupancy, multipliers = _maximise(
        np.tile(program.rewards.ravel(), steps),
        sparse.hstack([program.constraints] * steps),
        A_eq=flow,
        b_eq=np.pad(process.prior, (0, (steps - 1) * states)),
        bounds=np.column_stack([np.zeros_like(ceilings), ceilings]),
    )
    return occupancy.reshape(steps, actions, states), program.best_response(multipliers)[0]


def _best_mixture(values: np.ndarray, slacks: np.ndarray, obedient: np.ndarray) -> np.ndarray:
    """The best obedient mixture of policies. `obedient` mixes the first few, and stands if HiGHS fails."""
    # Soft policies leave traces of every action, and such tiny entries defeat the solver's scaling.
    rows = sparse.csr_array(np.where(np.abs(slacks) < 1e-8, 0, slacks).T)
    try:
        return _maximise(values, rows, A_eq=np.ones((1, len(values))), b_eq=[1])[0]
    except RuntimeError:
        return np.pad(obedient, (0, len(values) - len(obedient)))


def _generate_columns(program: _Program, evaluations: int) -> tuple[np.ndarray, float]:
    """Mix a few policies into an obedient one.

    Plain column generation stalls when there are many constraints. So the policies come from
    minimising the dual, smoothed by an entropy bonus that shrinks in stages; HiGHS then mixes them.
    """
    process = program.process
    # Honesty is obedient, so a mixture always exists. A recipe of None stands for it.
    recipes: list[tuple[np.ndarray, float] | None] = []
    values, slacks = [], []

    def add(recipe: tuple[np.ndarray, float] | None, policy: np.ndarray) -> np.ndarray:
        total = process.occupancy(policy).sum(axis=0)
        recipes.append(recipe)
        values.append(program.value(total))
        slacks.append(program.constraints @ total.ravel())
        return slacks[-1]

    def dual(multipliers: np.ndarray, temperature: float) -> tuple[float, np.ndarray]:
        value, policy = program.best_response(multipliers, temperature)
        return value, add((multipliers.copy(), temperature), policy)

    add(None, process.myopic_policy())
    multipliers, temperature = np.zeros(program.constraints.shape[0]), 0.02
    bound, weights = dual(multipliers, 0.0)[0], np.ones(1)
    while True:
        weights = _best_mixture(np.array(values), np.array(slacks), weights)
        left = evaluations - len(values)
        if program.closed(float(weights @ values), bound) or left <= 0 or temperature < 1e-7:
            break
        multipliers = optimize.minimize(
            dual,
            multipliers,
            (temperature,),
            "L-BFGS-B",
            jac=True,
            bounds=optimize.Bounds(0),
            options={"maxfun": min(left, 150), "maxcor": 30, "ftol": 1e-12, "gtol": 1e-7},
        ).x
        bound = min(bound, dual(multipliers, 0.0)[0])
        temperature /= 3

    occupancy = np.zeros((process.horizon, *program.rewards.shape))
    for weight, recipe in zip(weights, recipes, strict=True):
        if weight > 0:
            policy = process.myopic_policy() if recipe is None else program.best_response(*recipe)[1]
            occupancy += weight * process.occupancy(policy)
    return occupancy, bound
