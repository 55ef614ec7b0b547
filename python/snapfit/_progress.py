"""One line of progress on standard error, which terminals and notebooks both redraw."""

import sys
import time
from typing import Literal

_BAR_WIDTH = 24
_QUIET_SECONDS = 0.5
_SECONDS_BETWEEN_LINES = 5.0


def _is_watched() -> bool:
    in_notebook = type(sys.stderr).__module__.startswith(("ipykernel", "marimo"))
    return in_notebook or (sys.stderr is not None and sys.stderr.isatty())


class ProgressLine:
    """With `verbose="auto"`, it shows only where someone is watching, and only for runs that take a while."""

    def __init__(self, verbose: bool | Literal["auto"], unit: str, score: str) -> None:
        self._redraws = _is_watched()
        self._always = verbose != "auto" and bool(verbose)
        self._enabled = self._always or (verbose == "auto" and self._redraws)
        self._unit = unit
        self._score = score
        self._start = time.monotonic()
        self._next = 0.0 if self._always else _QUIET_SECONDS
        self._width = 0
        self._told = 0

    def __call__(self, done: float, finished: int, total: int, score: float | None, notices: list[str]) -> None:
        elapsed = time.monotonic() - self._start
        if not self._enabled or elapsed < self._next:
            return
        self._next = elapsed + (0.1 if self._redraws else _SECONDS_BETWEEN_LINES)
        filled = int(done * _BAR_WIDTH)
        line = f"[{'#' * filled:.<{_BAR_WIDTH}}] {done:4.0%}  {self._unit} {finished}/{total}"
        if score is not None:
            line += f"  {self._score} {score:.4g}"
        if done > 0:
            line += f"  {elapsed * (1 - done) / done:.0f} s left"
        self._tell(notices)
        self._write(line, stays=not self._redraws)

    def announce(self, sentence: str) -> None:
        if self._enabled:
            self._write(sentence, stays=True)

    def finish(self, finished: int, score: float | None, notices: list[str]) -> None:
        if self._always or self._width:
            self._tell(notices)
            line = f"{finished} {self._unit}{'' if finished == 1 else 's'} in {time.monotonic() - self._start:.2f} s"
            self._write(line if score is None else f"{line}  {self._score} {score:.4g}", stays=True)

    def __enter__(self) -> "ProgressLine":
        return self

    def __exit__(self, *_: object) -> None:
        if self._width:
            self._write("", stays=True)

    def _tell(self, notices: list[str]) -> None:
        for notice in notices[self._told :]:
            self._write(notice, stays=True)
        self._told = len(notices)

    def _write(self, line: str, stays: bool) -> None:
        start = "\r" if self._width else ""
        print(start + line.ljust(self._width), end="\n" if stays else "", file=sys.stderr, flush=True)
        self._width = 0 if stays else len(line)
