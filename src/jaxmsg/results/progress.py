"""The progress bar."""

import contextlib
import sys

from tqdm import tqdm

from jaxmsg.engine.driver import Advanced, Compiled

_SECONDS_BETWEEN_LOG_LINES = 15


class _LogLines(tqdm):
    """Whole lines for a log file, where a bar that redraws itself would be one endless line."""

    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        if msg is None and self.n > self.initial:
            print(self, file=self.fp, flush=True)
        return False

    def clear(self, nolock: bool = False) -> None:
        pass


class Progress:
    """Steps/s and time left over the whole sweep. Its clock stands still during compilation."""

    def __init__(self, total: int, done: int, shown: bool) -> None:
        self._total, self._done, self._shown = total, done, shown
        self._bar: tqdm | None = None

    def __call__(self, event: Compiled | Advanced) -> None:
        try:
            if self._shown:
                self._show(event)
        except BrokenPipeError:  # nobody is reading, as after `| head`, which is no reason to stop training
            self._shown = False

    def _show(self, event: Compiled | Advanced) -> None:
        if isinstance(event, Advanced):
            assert self._bar is not None
            self._bar.update(event.env_steps)
            return
        devices = f"{len(event.devices)} x {event.devices[0].device_kind}"
        runs = f"{event.runs} runs, {min(event.width, event.runs)} at a time," if event.runs > 1 else "1 run"
        tqdm.write(f"Compiled in {event.seconds:.1f} s. Training {runs} on {devices}.", sys.stderr)
        if self._bar is not None:
            self._bar.start_t += event.seconds
            return
        live = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._bar = (tqdm if live else _LogLines)(
            total=self._total,
            initial=self._done,
            unit=" steps",
            unit_scale=True,
            smoothing=0,
            miniters=1,
            mininterval=0.2 if live else _SECONDS_BETWEEN_LOG_LINES,
            bar_format="{l_bar}{bar}| {n_fmt}/{total_fmt}, {rate_noinv_fmt}, {remaining} left",
        )

    def close(self) -> None:
        if self._bar is not None:
            with contextlib.suppress(BrokenPipeError):
                self._bar.close()
