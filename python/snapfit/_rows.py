"""Whatever the caller has as X and y, as the library's rows."""

import datetime
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_array

from . import _frames
from ._errors import InputError, warn_of
from ._native import LoadOptions, Model, Rows

_NOT_NUMBERS = (str, datetime.date, datetime.timedelta, np.datetime64, np.timedelta64)


def unwrapped(values: Any) -> Any:
    """A frame as it is, and a tensor or a sparse matrix as an array. A tensor in main memory is not copied."""
    if _frames.is_frame(values):
        return values
    if isinstance(values, list | tuple) and any(isinstance(row, np.ma.MaskedArray) for row in values):
        values = np.ma.stack(values)
    if isinstance(values, np.ma.MaskedArray):
        return _with_gaps(values)
    if any(name in str(getattr(values, "dtype", "")) for name in ("bfloat16", "float8")):
        values = values.float() if hasattr(values, "float") else np.asarray(values).astype(np.float32)
    if isinstance(values, np.ndarray):
        return values
    if type(values).__name__ == "LazyFrame":
        return values.collect()
    if hasattr(values, "toarray"):
        return values.toarray()
    if not hasattr(values, "__dlpack__") or hasattr(values, "to_numpy"):
        return values
    tensor = values.detach() if hasattr(values, "detach") else values
    in_main_memory = tensor.__dlpack_device__()[0] == 1
    return np.from_dlpack(tensor) if in_main_memory else np.from_dlpack(tensor, device="cpu")


def _with_gaps(masked: Any) -> NDArray[Any]:
    values, mask = np.ma.getdata(masked), np.ma.getmaskarray(masked)
    if not mask.any():
        return values
    if values.dtype.kind in "fMm":
        return np.where(mask, np.array("nan" if values.dtype.kind == "f" else "NaT", values.dtype), values)
    if values.dtype.kind in "biu" and (np.abs(values[~mask].astype(np.float64)) < _frames.MOST_EXACT).all():
        return np.where(mask, np.nan, values)
    objects = values.astype(object)
    objects[mask] = None
    return objects


def needs_columns(X: Any) -> bool:
    """Whether it is a matrix with text or times, such as `to_numpy` makes of a frame."""
    if not isinstance(X, np.ndarray) or X.dtype.kind not in "OUMm":
        return False
    return any(isinstance(value, _NOT_NUMBERS) for value in X.flat)


def as_array(X: Any, least_rows: int, by_column: bool) -> NDArray[Any]:
    if isinstance(X, np.ndarray) and X.dtype.kind == "O" and not by_column:
        X = np.array([np.nan if _frames.is_gap(value) else value for value in X.flat], object).reshape(X.shape)
    dtype = None if by_column else "numeric"
    array = check_array(X, dtype=dtype, allow_nd=True, ensure_all_finite=False, ensure_min_samples=least_rows)
    # One float in a list makes floats of all its numbers, which rounds long codes.
    are_floats = by_column and isinstance(X, list | tuple) and array.ndim == 2 and array.dtype.kind == "f"
    return np.array(X, object) if are_floats and (np.abs(array) >= np.float64(_frames.MOST_EXACT)).any() else array


def array_rows(array: NDArray[Any], like: Model | Rows | None, options: LoadOptions) -> Rows:
    """Contiguous uint8, float32 and float64 are borrowed. Other types become the narrower float that holds them."""
    if array.dtype.kind in "Mm":
        raise InputError(f"X holds dates or spans of time ({array.dtype}) where plain numbers are needed")
    dtype = np.dtype(np.uint8) if array.dtype == np.uint8 else np.promote_types(array.dtype, np.float32)
    dtype = np.dtype(np.float64) if dtype.itemsize > 8 else dtype.newbyteorder("=")
    return Rows.from_array(np.require(array, dtype, ["C", "A"]), like, options)


def listed(given: Any) -> list[Any]:
    return (
        [] if given is None else list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    )


def sizes(name: str, given: Any) -> list[int]:
    """A shape, given as numbers or as its flag's text, such as "3x32x32"."""
    try:
        return [int(size) for size in (given.split("x") if isinstance(given, str) else listed(given))]
    except (TypeError, ValueError):
        raise InputError(f"`{name}` must be whole numbers, not {given!r}") from None


def check_pairing(X: Any, **others: Any) -> None:
    """Rows are paired by position. The same index in another order shows that this is not what was meant."""
    for name, other in others.items():
        if not _frames.is_pandas(X) or not (_frames.is_pandas(other) or _frames.is_pandas(other, "Series")):
            continue
        if len(X) == len(other) and not X.index.equals(other.index) and X.index.isin(other.index).all():
            warn_of(
                [
                    f"X and {name} have the same index in different orders, but their rows are paired by position; "
                    f"{name}.loc[X.index] pairs them by index"
                ]
            )


def chosen_names(parameter: str, chosen: Any, names: Sequence[str]) -> list[str]:
    """The columns that a parameter gives by name, by position or as a mask."""
    items = listed(chosen)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != len(names):
            raise InputError(f"`{parameter}` is a mask for {len(items)} columns, but X has {len(names)}")
        return [name for name, is_chosen in zip(names, items, strict=True) if is_chosen]
    found = []
    for item in items:
        if isinstance(item, int | np.integer) and -len(names) <= item < len(names):
            found.append(names[int(item)])
            if str(item) in names and found[-1] != str(item):
                warn_of([f"`{parameter}` takes {item} as the position of column '{found[-1]}'; '{item}' is a name"])
        elif str(item) in names:
            found.append(str(item))
        else:
            raise InputError(f"`{parameter}` names the column {item!r}, which X does not have")
    return found


def target_names(y: Any, count: int, usual: str = "target") -> list[str]:
    if _frames.is_frame(y):
        return _frames.column_names(y)
    if isinstance(getattr(y, "name", None), str) and y.name:
        return [y.name]
    return [usual] if count == 1 else [f"target_{index}" for index in range(count)]


def _refuse_gaps(y: Any) -> None:
    """These are the gaps that scikit-learn misses: NaN among words becomes a word, and NaT a huge number."""
    values = np.asarray(y)
    if values.dtype.kind in "US" and isinstance(y, list | tuple):
        values = np.array(y, object)
    if values.dtype.kind not in "OMm" or values.ndim == 0:
        return
    gaps = [_frames.is_gap(value) for value in values.flat]
    if any(gaps):
        row = np.unravel_index(gaps.index(True), values.shape)[0] + 1
        raise InputError(
            f"y is missing (NaN or None) in {gaps.count(True)} of its values, first in row {row}: leave those rows out"
        )


def as_targets(y: Any, rows: int, dtype: type | None) -> NDArray[Any]:
    if y is None:
        raise InputError("snapfit requires y to be passed, but the target y is None")
    y = unwrapped(y)
    _refuse_gaps(y)
    if dtype is None and (_frames.is_pandas(y, "Series") or isinstance(y, list) or hasattr(y, "null_count")):
        y = np.asarray(y)  # scikit-learn would turn pandas' nullable integers and booleans into floats.
    targets = check_array(y, ensure_2d=False, dtype=dtype, input_name="y")
    if len(targets) != rows:
        raise InputError(f"X has {rows} rows, but y has {len(targets)}")
    return targets


def in_order_of(names: list[str], y: Any) -> Any:
    """A frame of targets with its columns as the model has them."""
    if not _frames.is_frame(y) or sorted(given := _frames.column_names(y)) != sorted(names) or given == names:
        return y
    return np.asarray(y)[:, [given.index(name) for name in names]]


def as_weights(sample_weight: Any, rows: int) -> NDArray[np.float64]:
    weights = np.asarray(1.0 if sample_weight is None else unwrapped(sample_weight), dtype=np.float64)
    if weights.shape not in ((), (rows,)):
        raise InputError(f"sample_weight has the shape {weights.shape}, but X has {rows} rows")
    return np.broadcast_to(weights, (rows,))


def set_groups(rows: Rows, groups: Any) -> None:
    values = np.asarray(unwrapped(groups))
    if values.shape != (len(rows),):
        raise InputError(f"groups has the shape {values.shape}, but X has {len(rows)} rows")
    rows.set_groups(_frames.as_categories("group", values))
