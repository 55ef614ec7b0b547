from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

__version__: str

_Show: TypeAlias = Callable[[float, int, int, float | None, list[str]], None]

class Column:
    @staticmethod
    def numbers(name: str, values: NDArray[np.float64], are_dates: bool, /) -> Column: ...
    @staticmethod
    def categories(name: str, codes: NDArray[np.int32], levels: Sequence[str], /) -> Column: ...

class Rows:
    is_table: bool
    pixel_shape: list[int]
    notices: list[str]
    def __len__(self) -> int: ...
    def set_array(
        self, values: NDArray[Any], input_shape: Sequence[int], known: Sequence[int], /
    ) -> None: ...
    def add_column(self, column: Column, /) -> None: ...
    def add_target(self, column: Column, /) -> None: ...
    def set_groups(self, column: Column, /) -> None: ...
    def set_weights(self, weights: NDArray[np.float32], /) -> None: ...
    def settle_kinds(self, categorical: Sequence[str], numeric: Sequence[str], /) -> None: ...
    def settle_like(self, other: Model | Rows, numeric: Sequence[str], /) -> None: ...

class Model:
    text: str
    task: str
    loss: str
    quantiles: list[float]
    members: int
    is_table: bool
    pixel_shape: list[int]
    feature_count: int
    feature_names: list[str]
    target_names: list[str]
    output_names: list[str]
    @staticmethod
    def load(path: bytes, /) -> Model: ...
    def save(self, path: bytes, /) -> None: ...
    def export_onnx(self, path: bytes, float64: bool, /) -> list[str]: ...
    def export_c(self, path: bytes, prefix: str, /) -> None: ...
    def predict(
        self, rows: Rows, parameters: dict[str, Any], spread: bool, /
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
    def evaluate(self, rows: Rows, parameters: dict[str, Any], /) -> dict[str, float]: ...

def train(
    rows: Rows, model: str, parameters: dict[str, Any], validation: Rows | None, warm_start: Model | None, show: _Show
) -> dict[str, Any]: ...
def sweep(
    rows: Rows,
    models: Sequence[str],
    parameters: dict[str, Any],
    validation: Rows | None,
    vary: Sequence[str],
    trials: int | None,
    folds: int | None,
    ensemble: int | None,
    out: bytes,
    show: _Show,
) -> dict[str, Any]: ...
def devices() -> dict[str, Any]: ...
def add_library_folder(folder: str, /) -> None: ...
def find_library(name: str, /) -> str | None: ...
