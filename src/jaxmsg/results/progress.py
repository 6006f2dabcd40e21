"""The progress bar."""

import sys

from tqdm import tqdm

from jaxmsg.engine.driver import Advanced, Compiled

_SECONDS_BETWEEN_LOG_LINES = 15


class Progress:
    """Steps/s and time left over the whole sweep. Its clock stands still during compilation."""

    def __init__(self, total: int, done: int, shown: bool) -> None:
        self._total, self._done, self._shown = total, done, shown
        self._bar: tqdm | None = None

    def __call__(self, event: Compiled | Advanced) -> None:
        if not self._shown:
            return
        if isinstance(event, Compiled):
            devices = f"{len(event.devices)} x {event.devices[0].device_kind}"
            tqdm.write(
                f"Compiled in {event.seconds:.1f} s. Training {event.runs} runs, "
                f"{min(event.width, event.runs)} at a time, on {devices}.",
                sys.stderr,
            )
            if self._bar is not None:
                self._bar.start_t += event.seconds
                return
            live = sys.stderr.isatty() or "ipykernel" in sys.modules
            self._bar = tqdm(
                total=self._total,
                initial=self._done,
                unit=" steps",
                unit_scale=True,
                smoothing=0,
                mininterval=0.2 if live else _SECONDS_BETWEEN_LOG_LINES,
                maxinterval=_SECONDS_BETWEEN_LOG_LINES * 2,
                bar_format="{l_bar}{bar}| {n_fmt}/{total_fmt}, {rate_noinv_fmt}, {remaining} left",
            )
        elif self._bar is not None:
            self._bar.update(event.env_steps)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
