"""Fast training of small neural networks, as scikit-learn estimators."""

from ._devices import add_nvidia_wheels, devices
from ._errors import DataWarning, DeviceError, DivergedError, Error, FileError, InputError, OutOfMemoryError
from ._estimators import Classifier, Regressor, load
from ._native import __version__
from ._sweep import SweepResult, sweep
from ._tables import read_table
from ._trainer import Trainer

__all__ = [
    "Classifier",
    "DataWarning",
    "DeviceError",
    "DivergedError",
    "Error",
    "FileError",
    "InputError",
    "OutOfMemoryError",
    "Regressor",
    "SweepResult",
    "Trainer",
    "__version__",
    "devices",
    "load",
    "read_table",
    "sweep",
]

add_nvidia_wheels()
del add_nvidia_wheels
