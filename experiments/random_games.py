"""How near `direct` comes to the optimum on random games, with default settings and one seed a game.

    python experiments/random_games.py --draw 3

Payoffs are standard normal. In every second game the sender's payoff depends only on the action,
as in classic persuasion. Priors are uniform on the simplex; transitions are sparse (Dirichlet 0.3).
The first game of each kind is trained again with its payoffs times 1,000, and plus 100.
"""

import argparse
import tempfile
from typing import Any

import numpy as np
import pandas as pd

import jaxmsg

HORIZON = 30


def random_game(rng: np.random.Generator, sequential: bool, state_blind: bool) -> dict[str, Any]:
    states, actions = rng.integers(5, 31) if sequential else rng.integers(2, 13), rng.integers(2, 6)
    game = {
        "states": [f"s{index}" for index in range(states)],
        "actions": [f"a{index}" for index in range(actions)],
        "prior": rng.dirichlet(np.ones(states)),
        "sender_reward": rng.normal(size=(1 if state_blind else states, actions)) * np.ones((states, 1)),
        "receiver_reward": rng.normal(size=(states, actions)),
    }
    if sequential:
        game |= {"horizon": HORIZON, "transition": rng.dirichlet(np.full(states, 0.3), (states, actions))}
    return game


def train(game: dict[str, Any], scale: float = 1, offset: float = 0) -> pd.Series:
    payoffs = {name: game[name] * scale + offset for name in ("sender_reward", "receiver_reward")}
    with tempfile.TemporaryDirectory() as folder:
        return jaxmsg.train(game | payoffs, "direct", 1, out=folder, progress=False).summary.iloc[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draw", type=int, default=3, help="seed of the games")
    parser.add_argument("--kind", choices=("one-step", "sequential"), help="only this kind")
    options = parser.parse_args()
    for kind, count in (("one-step", 20), ("sequential", 10)):
        if options.kind not in (None, kind):
            continue
        rng, shares = np.random.default_rng([options.draw, count]), []
        while len(shares) < count:
            game = random_game(rng, kind == "sequential", state_blind=len(shares) % 2 == 1)
            size = f"{len(game['states'])} states, {len(game['actions'])} actions"
            solution = jaxmsg.solve(game)
            start = min(solution.random[0], (solution.silent or solution.random)[0])
            if (room := solution.optimum - start) <= 1e-5 * abs(start):
                print(
                    f"{kind}, {size}: the optimum beats neither random play nor silence, so it has no share"
                )
                continue
            shares.append(share := train(game)["optimum_share"])
            print(f"{kind}, {size}: {share:.1%} of {room:.3f}", flush=True)
            if len(shares) == 1:
                scaled, shifted = train(game, scale=1000), train(game, offset=100)
                print(
                    f"  times 1,000: {scaled['optimum_share']:.1%}; plus 100: {shifted['optimum_share']:.1%}"
                )
        print(f"{kind}: median {np.median(shares):.1%}, worst {min(shares):.1%}\n")


if __name__ == "__main__":
    main()
