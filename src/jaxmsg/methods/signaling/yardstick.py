"""The optimum that a finished run is measured against, at a cost that training never notices."""

import contextlib
import hashlib
import json
import pickle

from jaxmsg.engine.trainer import Yardstick
from jaxmsg.exact.persuasion import optimal_persuasion
from jaxmsg.exact.planning import Process
from jaxmsg.exact.solution import refusal
from jaxmsg.files import cache_folder
from jaxmsg.games.signaling import FiniteGame, SignalingGame

# Transition entries that backward inductions may visit: a second or two. It is a count and not a
# time, so that a share does not depend on the machine.
_WORK = 5e8
_MOST_EVALUATIONS = 1000
_CACHE_VERSION = 1


def yardstick(game: SignalingGame) -> Yardstick | None:
    """Random play and the obedient optimum, or only its bound if the work runs out first."""
    if not isinstance(game, FiniteGame) or refusal(game):
        return None
    process = Process.of(game)
    contents = hashlib.sha256(pickle.dumps((_CACHE_VERSION, process))).hexdigest()
    cached = cache_folder() / "optima" / f"{contents}.json"
    with contextlib.suppress(OSError, ValueError):
        return Yardstick(*json.loads(cached.read_text()))

    evaluations = min(int(_WORK / process.work), _MOST_EVALUATIONS)
    best = optimal_persuasion(process, evaluations, tolerance=1e-3)
    found = Yardstick(
        random=process.returns(process.random_policy())[0],
        optimum=best.optimum if best.closed else best.upper_bound,
        solved=best.closed,
        frontier=process.pareto_frontier(min(evaluations, 33)).tolist(),
    )
    with contextlib.suppress(OSError):
        cached.parent.mkdir(parents=True, exist_ok=True)
        cached.write_text(json.dumps(found))
    return found
