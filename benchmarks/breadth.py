"""The parts of the benchmark that cover every game, method and command."""

import itertools
import tempfile
from pathlib import Path
from typing import Any

from measuring import CORES, python, train

from jaxmsg.presets.built_in import GAMES

# For each family: a game, a method, keys that nothing was tuned on, and updates that take under a second.
FAMILIES = (
    ("reaching-goals", "sgoc", {"game.size": 4, "episodes": 96, "updates": 200}),
    ("switch-riddle", "dial", {"game.agents": 5, "episodes": 48, "updates": 100}),
    ("levers", "commnet", {"game.agents": 7, "episodes": 96, "updates": 250}),
    ("referential", "advising", {"game.agents": 6, "game.candidates": 3, "episodes": 48, "updates": 500}),
    ("pistonball", "adv-infopg", {"game.agents": 7, "episodes": 24, "updates": 50}),
    ("coin-game", "rfm", {"game.size": 7, "teachers.source": "script", "episodes": 12, "updates": 50}),
)


def _brief(method: str, game: str) -> dict[str, Any]:
    """Scoring is cut short, so that it does not hide the training."""
    watches = "teachers" in getattr(GAMES[game].methods[method].trainer, "__dataclass_fields__", ())
    predicts = watches and "a2c" not in method
    return {"evaluations": 1, "scoring_episodes": 32} | ({"teachers.source": "script"} if predicts else {})


def _updates(game: str, method: str) -> int:
    slow = game == "pistonball" or (method != "a2c" and "rfm" in GAMES[game].methods)
    return 8 if slow else 200


def matrix(_: str, *only: str) -> None:
    """Each command has an empty cache. `only` are names of games or methods that must all apply."""
    print("game, method, through, episodes, start-up s, compilation s, steps/s, peak GB")
    for game, preset in GAMES.items():
        for method in (method for method in preset.methods if set(only) <= {game, method}):
            for through, episodes in itertools.product(("cli", "python"), (24, 240)):
                keys = _brief(method, game) | {"episodes": episodes, "updates": _updates(game, method)}
                with tempfile.TemporaryDirectory() as cache:
                    run = train(
                        cache, game, f"--method={method}", f"--seeds={len(CORES)}", keys=keys, through=through
                    )
                figures = f"{run.start_seconds - run.compile_seconds:.1f}, {run.compile_seconds:.1f}"
                figures += f", {run.steps_per_second:.0f}, {run.peak_bytes / 1e9:.2f}"
                print(f"{game}, {method}, {through}, {episodes}, {figures}", flush=True)


def scaling(cache: str) -> None:
    for game, method, keys in FAMILIES:
        keys = _brief(method, game) | keys
        cases = {
            "base": (1, {}),
            "episodes": (1, {"episodes": 10 * keys["episodes"]}),
            "seeds": (10, {}),
            "updates": (1, {"updates": 10 * keys["updates"]}),
        }
        seconds = {
            name: train(
                cache, game, f"--method={method}", f"--seeds={seeds * len(CORES)}", keys=keys | more
            ).train_seconds
            for name, (seeds, more) in cases.items()
        }
        base = seconds.pop("base")
        print(
            f"{game}, {method}: {base:.2f} s; ten times the",
            *(f"{name} {s / base:.1f}x" for name, s in seconds.items()),
        )


def commands(cache: str) -> None:
    print(f"--help: {min(python(cache, '-m', 'jaxmsg', '--help').wall_seconds for _ in range(5)):.2f} s")
    for seeds, horizon in ((6, 15), (60, 150)):
        with tempfile.TemporaryDirectory() as scratch:
            out, game = Path(scratch), {"game.size": 4, "game.horizon": horizon}
            train(cache, "reaching-goals", f"--seeds={seeds}", keys=game | {"updates": 20}, out=out)
            flags = [f"--set={key}={value}" for key, value in game.items()]
            ways = {"solve": (["reaching-goals", *flags], f"('reaching-goals', set={game})")}
            ways |= {name: ([out], f"({scratch!r})") for name in ("report", "render", "resume")}
            for name, (arguments, call) in (ways | {"load": (None, f"({scratch!r}).table()")}).items():
                runs = {"Python": python(cache, "-c", f"import jaxmsg; jaxmsg.{name}{call}")}
                runs |= {"CLI": python(cache, "-m", "jaxmsg", name, *arguments)} if arguments else {}
                shown = (
                    f"{way} {run.wall_seconds:.1f} s, {run.peak_bytes / 1e9:.2f} GB"
                    for way, run in runs.items()
                )
                print(f"{name}, {seeds} runs of {horizon} steps: {'; '.join(shown)}", flush=True)
