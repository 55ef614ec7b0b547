"""Whatever the caller has as X and y, as the library's rows."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_array

from . import _frames
from ._errors import InputError
from ._native import Rows


def unwrapped(values: Any) -> Any:
    """A frame as it is, and a tensor or a sparse matrix as an array. A tensor in main memory is not copied."""
    if isinstance(values, np.ndarray) or _frames.is_frame(values):
        return values
    if type(values).__name__ == "LazyFrame":
        return values.collect()
    if hasattr(values, "toarray"):
        return values.toarray()
    if hasattr(values, "to_pandas") and hasattr(values, "column_names"):
        return values.to_pandas()
    if not hasattr(values, "__dlpack__") or hasattr(values, "to_numpy"):
        return values
    tensor = values.detach() if hasattr(values, "detach") else values
    in_main_memory = tensor.__dlpack_device__()[0] == 1
    return np.from_dlpack(tensor) if in_main_memory else np.from_dlpack(tensor, device="cpu")


def holds_text(X: Any) -> bool:
    """Whether it is a matrix such as `to_numpy` makes of a frame with text."""
    if not isinstance(X, np.ndarray) or X.dtype.kind not in "OU":
        return False
    return any(isinstance(value, str) for value in X.flat)


def as_array(X: Any, least_rows: int, may_hold_text: bool) -> NDArray[Any]:
    dtype = None if may_hold_text else "numeric"
    return check_array(X, dtype=dtype, allow_nd=True, ensure_all_finite=False, ensure_min_samples=least_rows)


def array_rows(array: NDArray[Any], input_shape: Sequence[int], known: Sequence[int]) -> Rows:
    """Contiguous uint8, float32 and float64 are borrowed. Other types become the narrower float that holds them."""
    dtype = np.dtype(np.uint8) if array.dtype == np.uint8 else np.promote_types(array.dtype, np.float32)
    dtype = np.dtype(np.float64) if dtype.itemsize > 8 else dtype.newbyteorder("=")
    rows = Rows()
    rows.set_array(np.require(array, dtype, ["C", "A"]), input_shape, known)
    return rows


def table_rows(X: Any, names: Sequence[str], ignored: Collection[str]) -> Rows:
    """`X` is a frame, or a matrix with a column for each of `names`."""
    rows = Rows()
    for index, name in enumerate(names):
        if name not in ignored:
            rows.add_column(_frames.column_at(X, index, name))
    return rows


def chosen_names(parameter: str, chosen: Any, names: Sequence[str]) -> list[str]:
    """The columns that a parameter gives by name or by position."""
    found = []
    for item in [chosen] if isinstance(chosen, str) else () if chosen is None else chosen:
        if isinstance(item, int | np.integer) and -len(names) <= item < len(names):
            found.append(names[int(item)])
        elif item in names:
            found.append(item)
        else:
            raise InputError(f"`{parameter}` names the column {item!r}, which X does not have")
    return found


def target_names(y: Any, count: int, usual: str = "target") -> list[str]:
    if _frames.is_frame(y):
        return _frames.column_names(y)
    if isinstance(getattr(y, "name", None), str) and y.name:
        return [y.name]
    return [usual] if count == 1 else [f"target_{index}" for index in range(count)]


def as_targets(y: Any, rows: int, dtype: type | None) -> NDArray[Any]:
    if y is None:
        raise InputError("snapfit requires y to be passed, but the target y is None")
    y = unwrapped(y)
    if dtype is None and _frames.is_series(y):
        y = y.to_numpy()  # scikit-learn would turn pandas' nullable integers and booleans into floats.
    targets = check_array(y, ensure_2d=False, dtype=dtype, input_name="y")
    if len(targets) != rows:
        raise InputError(f"X has {rows} rows, but y has {len(targets)}")
    return targets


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
