"""The command line's grammar. It imports nothing heavy, so that help is instant."""

import argparse
from typing import Any, NoReturn

from jaxmsg.core.errors import InputError, unknown

_GAME = "a built-in name, a .toml or .json game file, or path.py:Name"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")

    def _check_value(self, action: argparse.Action, value: Any) -> None:
        if action.choices is not None and value not in action.choices:
            raise unknown("command", value, action.choices)


def _pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected KEY=VALUE, not {text!r}")
    return key, value


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="jaxmsg", description="Learned communication between RL agents.")
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, about: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=about, description=about, allow_abbrev=False)

    def pairs(command: argparse.ArgumentParser, flag: str, form: str, about: str) -> None:
        command.add_argument(flag, type=_pair, action="append", default=[], metavar=form, help=about)

    train = command("train", "train a sweep of seeds, methods and settings")
    train.add_argument("game", nargs="?", metavar="GAME", help=_GAME)
    train.add_argument(
        "--method", action="append", metavar="A,B", help="names or path.py:Name (default: the game's first)"
    )
    train.add_argument("--seeds", type=int, metavar="N", help="train seeds 0 to N-1 (default: 8)")
    pairs(train, "--set", "KEY=VALUE", "change a key; `jaxmsg list GAME` shows them all")
    pairs(train, "--sweep", "KEY=V1,V2", "try each value; several sweeps form a grid")
    train.add_argument("--out", metavar="DIR", help="the run folder (default: a new one under runs/)")
    train.add_argument("--config", metavar="FILE", help="a TOML file of these options; flags override it")
    train.add_argument("--wandb", action=argparse.BooleanOptionalAction, help="also log to Weights & Biases")
    train.add_argument(
        "--deterministic", action=argparse.BooleanOptionalAction, help="repeatable GPU operations"
    )

    resume = command("resume", "finish a sweep that was stopped")
    for each in (train, resume):
        each.add_argument(
            "--save-seconds", type=float, metavar="S", help="time between checkpoints (default: 30)"
        )
        each.add_argument(
            "--runs-per-device",
            type=int,
            metavar="N",
            help="the most runs that a device trains at once (default: 1 on a CPU core, else all that fit)",
        )
        hosts = each.add_argument_group("many hosts")
        hosts.add_argument("--distributed", action="store_true", help="join a SLURM, Open MPI or TPU pod job")
        hosts.add_argument(
            "--coordinator", metavar="HOST:PORT", help="or join by hand: the address of rank 0"
        )
        hosts.add_argument("--processes", type=int, metavar="N", help="the number of processes")
        hosts.add_argument("--rank", type=int, metavar="I", help="this process, from 0")

    listing = command("list", "show games and methods, or one game's keys")
    listing.add_argument("game", nargs="?", metavar="GAME", help=_GAME)
    listing.add_argument("--method", help="show this method's defaults")

    solve = command("solve", "compute the optimal persuasion of a finite game")
    check = command("check", "test your own game against the contract")
    for each in (solve, check):
        each.add_argument("game", metavar="GAME", help=_GAME)
        pairs(each, "--set", "KEY=VALUE", "change one of the game's keys")
    solve.add_argument("--json", action="store_true", help="print JSON")
    solve.add_argument("--scheme", metavar="FILE.npz", help="save the optimal scheme as arrays")

    report = command("report", "write an HTML page about one or more run folders")
    report.add_argument("folders", nargs="+", metavar="DIR")
    report.add_argument("--out", metavar="DIR", help="where to write it (default: inside the first folder)")

    render = command("render", "draw an episode of a trained run, or what it has learned")
    render.add_argument("--run", help="a name from summary.csv (default: the first)")
    render.add_argument("--seed", type=int, default=0, help="which episode")
    render.add_argument(
        "--out", metavar="FILE", help=".gif: an episode; .png or .pdf: the protocol or analyses"
    )

    credibility = command("credibility", "train fresh receivers against each frozen sender")
    credibility.add_argument(
        "--receivers", type=int, default=2, metavar="N", help="for each sender (default: 2)"
    )
    pairs(credibility, "--set", "KEY=VALUE", "change the newcomers: receiver.*, updates or episodes")
    crossplay = command("crossplay", "score each seed's sender with each seed's receiver")

    export = command("export", "write the trained policies as NumPy arrays")
    sync = command("sync", "send a finished run folder to Weights & Biases")
    for each in (resume, render, credibility, crossplay, export, sync):
        each.add_argument("folder", metavar="DIR", help="a run folder")

    dashboard = command("dashboard", "add the jaxmsg dashboard to a Weights & Biases project")
    dashboard.add_argument("--entity", help="user or team (default: WANDB_ENTITY)")
    dashboard.add_argument("--project", help="default: WANDB_PROJECT, or jaxmsg")
    return parser
