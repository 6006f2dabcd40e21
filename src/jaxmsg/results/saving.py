"""Write the tables and the picture of a sweep whose runs have all finished."""

import json
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from jaxmsg.core.files import write_whole
from jaxmsg.engine.checkpoints import Snapshot
from jaxmsg.results import plots, records
from jaxmsg.results.csv_files import write_csv
from jaxmsg.results.folder import RunFolder
from jaxmsg.results.manifest import Manifest


def save_results(
    folder: RunFolder,
    manifest: Manifest,
    snapshots: Mapping[int, Snapshot],
    references: Sequence[records.References],
    seconds: float,
) -> None:
    rows, curves = [], []
    for number, label in enumerate(manifest.runs):
        snapshot, swept = snapshots[number], manifest.swept_values(label.setting)
        curve = records.curve(manifest, snapshot)
        rows.append(
            records.identity(manifest, number)
            | {"status": records.status(snapshot), "env_steps": curve["env_steps"][-1]}
            | {"train_seconds": round(seconds, 3)}
            | swept
            | records.final_metrics(manifest, snapshot, references[label.setting])
        )
        curves.append(pd.DataFrame(records.identity(manifest, number) | swept | curve))
    summary, all_curves = pd.DataFrame(rows), pd.concat(curves, ignore_index=True)

    write_whole(folder.references, json.dumps([each.to_json() for each in references]))
    write_csv(folder.curves, all_curves)
    by, metrics = ["method", *manifest.swept], manifest.reported
    with np.errstate(all="ignore"):
        figure = plots.learning_curves(summary, all_curves, by, metrics, metrics[0])
    write_whole(folder.picture, plots.encode(figure, "png"))
    write_csv(folder.summary, summary)
