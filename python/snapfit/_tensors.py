"""Tensors in a GPU's memory, by DLPack. PyTorch's and CuPy's are read and written in the order of their stream."""

import sys
from typing import Any

import numpy as np

from ._errors import InputError

_CUDA = (2, 13)  # DLPack's names for device and managed memory
_DEFAULT_STREAM = 1
_NO_WAIT = -1


def _is_of(values: Any, library: str, kind: str) -> bool:
    return library in sys.modules and isinstance(values, getattr(sys.modules[library], kind))


def is_torch(values: Any) -> bool:
    return _is_of(values, "torch", "Tensor")


def has_stream(values: Any) -> bool:
    """Whether its library tells which stream its work is on, and has tensors that may be written to."""
    return is_torch(values) or _is_of(values, "cupy", "ndarray")


def gpu_of(values: Any) -> int | None:
    """The number of the GPU that holds `values`, if one does."""
    if is_torch(values):
        return int(values.get_device()) if values.is_cuda else None
    if isinstance(values, np.ndarray) or not hasattr(values, "__dlpack_device__") or hasattr(values, "to_numpy"):
        return None
    kind, number = values.__dlpack_device__()
    return int(number) if kind in _CUDA else None


def stream_of(values: Any, gpu: int) -> int:
    if is_torch(values):
        return int(sys.modules["torch"].cuda.current_stream(gpu).cuda_stream)
    return int(sys.modules["cupy"].cuda.get_current_stream(gpu).ptr) if has_stream(values) else 0


def exported(name: str, values: Any, like: Any, gpu: int, stream: int) -> Any:
    """A capsule of `values`, ready in the order of `stream`, which is that of `like`."""
    if values is None:
        return None
    if gpu_of(values) != gpu:
        raise InputError(f"X is on GPU {gpu}, so {name} must be there too")
    if is_torch(values):
        values = values.detach()
        values = (values.float() if values.is_floating_point() and values.element_size() < 4 else values).contiguous()
        if is_torch(like):
            return sys.modules["torch"].utils.dlpack.to_dlpack(values)
    elif has_stream(values):
        values = sys.modules["cupy"].ascontiguousarray(values, "float32" if values.dtype == "float16" else None)
    shares_stream = has_stream(values) and type(values) is type(like)
    return values.__dlpack__(stream=_NO_WAIT if shares_stream else stream or _DEFAULT_STREAM)


def room_beside(like: Any, shape: tuple[int, int]) -> Any:
    """A new tensor of floats where `like` is, whose library `has_stream`."""
    if is_torch(like):
        return like.new_empty(shape, dtype=sys.modules["torch"].float32)
    with like.device:
        return sys.modules["cupy"].empty(shape, "float32")
