"""Each command: call the library and print."""

import importlib.metadata
import io
import json
from argparse import Namespace
from pathlib import Path
from typing import Any

import jaxmsg
from jaxmsg.core.errors import InputError


def version(_: Namespace) -> None:
    print("jaxmsg", importlib.metadata.version("jaxmsg"))


def train_command(options: Namespace) -> None:
    results = jaxmsg.train(
        options.game,
        options.method and ",".join(options.method),
        options.seeds,
        set=_keys(options.set),
        sweep=_keys(options.sweep),
        out=options.out,
        config=options.config,
        wandb=options.wandb,
        deterministic=options.deterministic,
        **_join(options),
    )
    _print_results(results)


def resume_command(options: Namespace) -> None:
    _print_results(jaxmsg.resume(options.folder, **_join(options)))


def list_command(options: Namespace) -> None:
    print(jaxmsg.list(options.game, options.method))


def check_command(options: Namespace) -> None:
    for checked in jaxmsg.check(options.game, set=_keys(options.set)):
        print("ok:", checked)


def solve_command(options: Namespace) -> None:
    import numpy as np

    from jaxmsg.core.files import write_whole

    if options.scheme and not options.scheme.lower().endswith(".npz"):
        raise InputError(f"{options.scheme}: the scheme's file name must end in .npz")
    solution = jaxmsg.solve(options.game, set=_keys(options.set))
    if options.scheme:
        content = io.BytesIO()
        np.savez_compressed(content, states=solution.states, scheme=solution.scheme)
        write_whole(Path(options.scheme), content.getvalue())
    print(json.dumps(solution.to_json()) if options.json else solution)


def report_command(options: Namespace) -> None:
    print(jaxmsg.report(*options.folders, out=options.out))


def render_command(options: Namespace) -> None:
    print(jaxmsg.render(options.folder, options.run, seed=options.seed, out=options.out))


def credibility_command(options: Namespace) -> None:
    from jaxmsg.results import statistics
    from jaxmsg.results.metrics import with_high_ends

    results = jaxmsg.load(options.folder)
    table = jaxmsg.credibility(results, options.receivers, set=_keys(options.set))
    # Newcomers of one sender are not independent, so the statistics are over senders.
    metrics = with_high_ends([*results.config.reported, "trained_return", "share_kept"], table)
    senders = table.groupby([*results.setting_columns, "run"], sort=False)[metrics].mean().reset_index()
    senders["status"] = senders["run"].map(table.groupby("run")["status"].min())
    summary = statistics.readable(statistics.aggregate(senders, results.setting_columns, metrics))
    print(f"\nWith fresh receivers: interquartile means over senders\n{summary.to_string(index=False)}")
    print(f"\n{table.attrs['path']}")


def crossplay_command(options: Namespace) -> None:
    from jaxmsg.results.plots import describe

    results = jaxmsg.load(options.folder)
    table = jaxmsg.crossplay(results)
    for _, pairs in table.groupby(results.setting_columns, sort=False):
        matrix = pairs.pivot(index="sender_seed", columns="receiver_seed", values="sender_return")
        print(f"sender_return of {describe(pairs.iloc[0], results.setting_columns)}")
        print(matrix.to_string(float_format="{:.4g}".format), end="\n\n")
    print(table.attrs["path"])


def export_command(options: Namespace) -> None:
    results = jaxmsg.load(options.folder)
    written = len(results.export())
    skipped = len(results.summary) - written
    note = f"; {skipped} diverged and have none" if skipped else ""
    print(f"Wrote {written} policies to {results.path / 'policies'}{note}")


def sync_command(options: Namespace) -> None:
    print(f"Gave {jaxmsg.sync(options.folder)} runs to wandb")


def dashboard_command(options: Namespace) -> None:
    print(jaxmsg.dashboard(options.entity, options.project))


def _keys(pairs: list[tuple[str, str]]) -> dict[str, Any]:
    from jaxmsg.core.documents import unique_keys

    return unique_keys(pairs)


def _join(options: Namespace) -> dict[str, Any]:
    """Join any other hosts, and return the arguments that `train` and `resume` share."""
    by_hand = (options.coordinator, options.processes, options.rank)
    if options.distributed or any(value is not None for value in by_hand):
        jaxmsg.join_hosts(*by_hand)
    given = {name: getattr(options, name) for name in ("save_seconds", "runs_per_device")}
    return {name: value for name, value in given.items() if value is not None}


def _print_results(results: Any) -> None:
    from jaxmsg.engine.hosts import leads

    if not leads():
        return
    print(f"\nInterquartile means over seeds\n{results}")
    if "optimum" in results.summary:
        optima = results.summary[["optimum", "optimum_kind"]].dropna().drop_duplicates()
        if (optima["optimum_kind"] != "solved").any():
            print("optimum_share is measured against an upper bound, so the true share is at least as high.")
        elif len(optima) == 1:
            held = "optimum_constrained" in results.summary and results.summary["optimum_constrained"].any()
            goal = f"the optimum{' under the threshold and margin' * bool(held)}, {optima.iloc[0, 0]:.5g}"
            print(f"optimum_share runs from the lower of random play and silence to {goal}.")
    print(f"\nRun folder: {results.path}\nCurves:     {results.folder.picture}")
