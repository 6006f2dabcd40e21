"""How often the 95% interval holds the true interquartile mean: python experiments/interval_coverage.py"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from jaxmsg.results.statistics import interquartile_mean, interval

SWEEPS = 20_000
rng = np.random.default_rng(0)


def collapsing(share: float) -> Callable:
    return lambda size: (rng.random(size) > share) + rng.normal(0, 0.02, size)


def coverage(draw: Callable) -> dict[int, float]:
    truth, found = interquartile_mean(draw(size=4_000_000)), {}
    for seeds in [*range(2, 41), 64]:
        low, high = interval(draw(size=(seeds, SWEEPS)))
        found[seeds] = np.mean((low <= truth) & (truth <= high))
    return found


draws = {"normal": rng.normal, "log-normal": rng.lognormal}
draws |= {f"{share:.0%} collapse": collapsing(share) for share in (0.1, 0.3, 0.5)}
table = pd.DataFrame({name: coverage(draw) for name, draw in draws.items()}).rename_axis("seeds")
print(table.to_string(float_format="{:.1%}".format))
