"""The optimum that a finished run is measured against, at a cost that training never notices."""

import contextlib
import dataclasses
import hashlib
import json
import pickle

import numpy as np

from jaxmsg.core.files import cache_folder, write_whole
from jaxmsg.core.trainer import ReferenceReturns
from jaxmsg.exact.frontier import pareto_frontier
from jaxmsg.exact.persuasion import optimal_persuasion
from jaxmsg.exact.planning import Process
from jaxmsg.exact.silence import silent_returns
from jaxmsg.exact.solution import refusal
from jaxmsg.games.signaling.interface import FiniteGame, SignalingGame
from jaxmsg.methods.signaling.obedience import Obedience
from jaxmsg.methods.signaling.sender import Sender

# Transition entries that backward inductions may visit: a second or two. It is a count and not a
# time, so that a share does not depend on the machine.
_WORK = 5e8
_MOST_EVALUATIONS = 1000
_CACHE_VERSION = 2


def reference_returns(game: SignalingGame, sender: Sender, obedience: Obedience) -> ReferenceReturns | None:
    """Random play, silence, and the optimum under the threshold and margin that the run is held to."""
    if not isinstance(game, FiniteGame) or refusal(game):
        return None
    process = Process.of(game)
    threshold, margin = float(obedience.threshold), float(obedience.margin or 0)
    if not obedience.form.constrains or obedience.weight == 0 or not (threshold or margin):
        return _solved(process, 0.0, 0.0)

    # The program has no constraints on samples, and a threshold is per step, whose number endings change.
    form = obedience.form
    ends = process.horizon > 1 and not np.all(process.moves.sum(axis=1))
    if (
        (form.tests_actions or form.tests_signals)
        and not obedience.handler.per_state
        and not (threshold and ends)
    ):
        actions, signals = game.layout.actions, sender.signal_count(game)
        # The program has a recommendation for each action, tested against every other action. So has
        # `direct`. A learned language is the same if a margin is asked against every action, or if a
        # threshold between signals makes each of them stand for a different action.
        if sender.objective.recommends or (
            (form.tests_signals and signals == actions) if threshold else form.tests_actions
        ):
            return _solved(process, threshold, margin)
        # With two actions, the only other language is one that says nothing.
        simple = actions == 2 and process.horizon == 1 and game.layout.observations == 1
        if simple and (signals == 2 or not threshold):
            found = _solved(process, threshold, margin)
            if found.optimum is not None and found.silent is not None and found.optimum >= found.silent:
                return found
    return _solved(process, 0.0, 0.0)._replace(optimum=None, solved=False, constrained=True)


def _solved(process: Process, threshold: float, margin: float) -> ReferenceReturns:
    """The optimum is only a bound if the work runs out first, and None if no scheme is feasible."""
    tables = [getattr(process, field.name) for field in dataclasses.fields(process)]
    contents = hashlib.sha256(pickle.dumps((_CACHE_VERSION, tables, threshold, margin))).hexdigest()
    cached = cache_folder() / "optima" / f"{contents}.json"
    with contextlib.suppress(OSError, ValueError, TypeError):
        return ReferenceReturns(*json.loads(cached.read_text()))

    evaluations = min(int(_WORK / process.work), _MOST_EVALUATIONS)
    best = optimal_persuasion(process, evaluations, 1e-3, threshold, margin)
    silent = silent_returns(process)
    found = ReferenceReturns(
        random=process.returns(process.random_policy())[0],
        optimum=None if best is None else best.optimum if best.closed else best.upper_bound,
        solved=best is not None and best.closed,
        frontier=pareto_frontier(process, min(evaluations, 33)).tolist(),
        silent=None if silent is None else silent[0],
        constrained=bool(threshold or margin),
    )
    with contextlib.suppress(OSError):
        write_whole(cached, json.dumps(found))
    return found
