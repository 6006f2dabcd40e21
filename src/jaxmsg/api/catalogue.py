"""`list`: the games, methods and keys."""

from typing import NamedTuple

import pandas as pd

from jaxmsg import presets
from jaxmsg.core.keys import dormant_keys, keys
from jaxmsg.engine import runtime
from jaxmsg.presets.built_in import GAMES


class Catalogue(NamedTuple):
    """Tables of games and methods, and for one game, of its keys."""

    games: pd.DataFrame
    methods: pd.DataFrame
    keys: pd.DataFrame

    def __repr__(self) -> str:
        return "\n\n".join(_left_aligned(table) for table in self if not table.empty)


def _left_aligned(table: pd.DataFrame) -> str:
    padded = {
        name: f"{{:<{max(len(name), table[name].astype(str).str.len().max())}}}".format for name in table
    }
    text = table.astype(str).to_string(index=False, justify="left", formatters=padded)
    return "\n".join(line.rstrip() for line in text.splitlines())


def list(game: presets.GameLike | None = None, method: presets.MethodLike | None = None) -> Catalogue:
    """The built-in games; for one game, its methods, and one method's keys with defaults and meanings."""
    runtime.prepare()
    games, methods, rows = GAMES, {}, []
    if game is not None:
        spec, name = presets.game_spec(game).offering(method)
        games, methods = {}, dict(spec.methods)
        trainer = spec.trainer(name, {})
        listed = {key.name: key for key in keys(trainer)}
        dormant = {key.name: key for key in dormant_keys(trainer) if key.name not in listed}
        for key in (listed | dormant).values():
            choices = f" ({', '.join(key.choices)})" if key.choices else ""
            rows.append((key.name, "auto" if key.value is None else key.value, key.meaning + choices))
    return Catalogue(
        pd.DataFrame(
            [(name, preset.summary, ", ".join(preset.methods)) for name, preset in games.items()],
            columns=["game", "about", "methods"],
        ),
        pd.DataFrame(
            [(name, preset.summary) for name, preset in methods.items()], columns=["method", "about"]
        ),
        pd.DataFrame(rows, columns=["key", "default", "meaning"], dtype=object),
    )
