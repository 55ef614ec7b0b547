"""pandas and Polars frames as the library's columns. Neither is imported unless the caller has done so."""

import sys
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError
from ._native import Column

_NUMBER_OBJECTS = {"floating", "integer", "mixed-integer-float", "decimal", "empty"}


def _is_frame_of(library: str, X: object) -> bool:
    return library in sys.modules and isinstance(X, sys.modules[library].DataFrame)


def is_frame(X: object) -> bool:
    return _is_frame_of("pandas", X) or _is_frame_of("polars", X)


def is_series(y: object) -> bool:
    return "pandas" in sys.modules and isinstance(y, sys.modules["pandas"].Series)


def is_numbered(frame: Any) -> bool:
    """Whether a frame is only an array in disguise: numbers, under no names."""
    return not any(isinstance(name, str) for name in frame.columns) and all(
        isinstance(dtype, np.dtype) and dtype.kind in "fiu" for dtype in frame.dtypes
    )


def column_names(frame: Any) -> list[str]:
    return [str(name) for name in frame.columns]


def declared_categories(frame: Any) -> list[str]:
    """The columns whose type says that they hold categories."""
    named = zip(column_names(frame), frame.dtypes, strict=True)
    return [name for name, dtype in named if type(dtype).__name__ in ("CategoricalDtype", "Categorical", "Enum")]


def column_at(frame: Any, index: int, name: str) -> Column:
    if isinstance(frame, np.ndarray):
        return _from_vector(name, frame[:, index])
    if _is_frame_of("pandas", frame):
        return _from_pandas(name, frame.iloc[:, index])
    return _from_polars(name, frame.to_series(index))


def text_of(value: object) -> str:
    """A label or a category as a file would spell it, so that 1.0 and 1 are the same."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def numbers(name: str, values: Any, are_dates: bool = False) -> Column:
    return Column.numbers(name, np.ascontiguousarray(values, dtype=np.float64), are_dates)


def categories(name: str, codes: Any, levels: Any) -> Column:
    return Column.categories(name, np.ascontiguousarray(codes, dtype=np.int32), [text_of(level) for level in levels])


def _booleans(name: str, values: NDArray[np.float64]) -> Column:
    return categories(name, np.nan_to_num(values, nan=-1), (False, True))


def _days(name: str, values: NDArray[Any]) -> Column:
    are_dates = values.dtype.kind == "M"
    spans = values - np.datetime64(0, "D") if are_dates else values
    return numbers(name, spans / np.timedelta64(1, "D"), are_dates)


def _unusable(name: str, dtype: object) -> InputError:
    return InputError(f"column {name!r} holds {dtype}, which is not numbers, categories or dates: name it in `ignore`")


def _is_gap(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def as_categories(name: str, values: NDArray[Any]) -> Column:
    if values.dtype.kind not in "biuU":
        values = np.array(["" if _is_gap(value) else text_of(value) for value in values], dtype=object)
    levels, codes = np.unique(values, return_inverse=True)
    return categories(name, codes, levels)


def _from_vector(name: str, values: NDArray[Any]) -> Column:
    if values.dtype.kind in "biuf":
        return numbers(name, values)
    if values.dtype.kind == "O" and all(isinstance(value, Number | np.bool_) or _is_gap(value) for value in values):
        return numbers(name, [np.nan if _is_gap(value) else value for value in values])
    return as_categories(name, values)


def _from_pandas(name: str, series: Any) -> Column:
    pandas = sys.modules["pandas"]
    kind = series.dtype.kind
    objects = pandas.api.types.infer_dtype(series) if series.dtype == object else None
    if kind == "b" or objects == "boolean":
        return _booleans(name, series.to_numpy(np.float64, na_value=np.nan))
    if kind in "fiu" or objects in _NUMBER_OBJECTS or str(series.dtype).startswith("decimal"):
        return numbers(name, series.to_numpy(np.float64, na_value=np.nan))
    if kind == "M" or objects in ("date", "datetime"):
        return _days(name, pandas.DatetimeIndex(pandas.to_datetime(series, utc=True)).tz_localize(None).to_numpy())
    if kind == "m" or objects == "timedelta":
        return _days(name, pandas.TimedeltaIndex(series).to_numpy())
    if isinstance(series.dtype, pandas.PeriodDtype):
        return _days(name, series.dt.start_time.to_numpy())
    if kind == "c":
        raise _unusable(name, series.dtype)
    try:
        return categories(name, *pandas.factorize(series))
    except (TypeError, NotImplementedError) as cause:
        raise _unusable(name, f"values such as {series.dropna().iloc[0]!r}") from cause


def _from_polars(name: str, series: Any) -> Column:
    polars = sys.modules["polars"]
    dtype = series.dtype
    if dtype == polars.Boolean:
        return _booleans(name, series.cast(polars.Float64).to_numpy())
    if dtype.is_numeric() or dtype == polars.Null:
        return numbers(name, series.cast(polars.Float64).to_numpy())
    if dtype in (polars.Date, polars.Datetime, polars.Duration):
        return _days(name, series.to_numpy())
    if dtype not in (polars.String, polars.Categorical, polars.Enum, polars.Time):
        raise _unusable(name, dtype)
    texts = series.cast(polars.String)
    levels = texts.drop_nulls().unique()
    codes = texts.cast(polars.Enum(levels)).to_physical().cast(polars.Int32).fill_null(-1)
    return categories(name, codes.to_numpy(), levels)
