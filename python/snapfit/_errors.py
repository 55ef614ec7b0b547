"""The library's errors and notices, as Python's exceptions and warnings."""

import os
import re
import sys
import warnings
from collections.abc import Iterable
from types import FrameType


class Error(Exception):
    """The base of snapfit's own exceptions. Each is also one of Python's."""


class InputError(Error, ValueError):
    """A parameter, a model's text or the data is wrong."""


class FileError(Error, OSError):
    """A file could not be read or written."""


class DeviceError(Error, RuntimeError):
    """The GPU is absent, full or failing."""


class DivergedError(Error, FloatingPointError):
    """The loss stopped being a finite number."""


class DataWarning(UserWarning):
    """The data was usable, but perhaps not as intended: a column was dropped, or a category is new."""


def reworded(message: str) -> str:
    """Spell the flags that a message names as parameters. Quoted text is the user's, and stays."""

    def parameter(match: re.Match[str]) -> str:
        return f"`{match[1].replace('-', '_')}`" if match[1] else match[0]

    return re.sub(r"(?<!\w)'[^']*'|(?<![^ (])--([a-z][a-z0-9-]*)", parameter, message)


def warn_of(notices: Iterable[str]) -> None:
    """Give each notice as a warning, at the line that called into this package."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and os.path.dirname(frame.f_code.co_filename) == os.path.dirname(__file__):
        frame, level = frame.f_back, level + 1
    for notice in notices:
        warnings.warn(reworded(notice), DataWarning, stacklevel=level)
