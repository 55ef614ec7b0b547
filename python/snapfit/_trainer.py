"""Training step by step, inside your own loop."""

import copy
import math
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from . import _native, _rows, _tensors
from ._base import Path
from ._errors import InputError, warn_of
from ._estimators import Classifier, Regressor, estimator_of
from ._native import Arrays, Rows
from ._weights import row_shape

_PLAIN_TYPES = tuple(np.dtype(name) for name in ("float32", "float64", "int64", "int32", "uint8", "bool"))
_MOST_HELD = 256


@dataclass
class _Place:
    """Where some rows are: on a GPU, or with no `gpu` in main memory."""

    like: Any
    gpu: int | None = None
    stream: int = 0


class Trainer:
    """Keeps a model's weights, optimizer, schedule and random streams between steps.

    `estimator` gives the network and the options, and is left as it is. If it is fitted, training goes on from its
    model. `X` and `y` settle the encoding as they would for `fit`, but are not yet learned from. Without them, a new
    estimator needs `input_shape`, and neither rows nor targets are scaled. `steps` is the length of the schedule, and
    `classes` are all the labels, if `y` may lack some.

    A call that raises `InputError` leaves the trainer as it was. Tensors that are on its GPU stay there.
    """

    def __init__(
        self,
        estimator: Classifier | Regressor,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        steps: int | None = None,
        classes: Any = None,
    ) -> None:
        if not isinstance(estimator, Classifier | Regressor):
            raise InputError(f"a Trainer takes a Classifier or a Regressor, not {estimator!r}")
        if steps is not None and not (isinstance(steps, Integral) and abs(int(steps)) < 2**60):
            raise InputError(f"`steps` must be a whole number, not {steps!r}")
        start = getattr(estimator, "_model", None)
        own: Classifier | Regressor = clone(estimator) if start is None else copy.copy(estimator)
        for stale in ("_training", "history_", "n_iter_", "seconds_", "engine_"):
            own.__dict__.pop(stale, None)
        if X is not None:
            first = own._read_first(X, y, sample_weight)
            native = own._start_trainer(first, own._declare_classes(classes, False), own._trainer_options(), steps)
        elif start is not None:
            own._declare_classes(classes, False)
            native = _native.Trainer("", own._trainer_options() | {"preset": None}, None, [], start, steps, [])
        else:
            native = _from_shape(own, steps, classes)
        own._adopt_from(native)
        self._start(own, native)

    @classmethod
    def load(cls, path: Path, **parameters: Any) -> "Trainer":
        """Go on from a file that `save` wrote. `parameters` say where it runs, such as `device` or `threads`."""
        os.stat(path)  # for Python's own FileNotFoundError
        if others := set(parameters) - {"device", "engine", "precision", "threads", "gpu", "gpu_memory"}:
            raise InputError(f"a saved trainer keeps its options, so it takes no {sorted(others)}")
        native = _native.Trainer.load(os.fsencode(path), parameters)
        trainer = cls.__new__(cls)
        trainer._start(estimator_of(native.model()).set_params(**parameters), native)
        return trainer

    def save(self, path: Path) -> None:
        """Write the whole state. The write is atomic."""
        self._native.save(os.fsencode(path))
        self._warn()

    def step(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Take one step on all these rows, and return their mean loss before it."""
        loss = self._native.step(self._read(X, y, sample_weight))
        self._warn()
        return loss

    def epoch(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Take a step for each batch of these rows, shuffled as `fit` would, and return their mean loss."""
        loss = self._native.epoch(self._read(X, y, sample_weight))
        self._warn()
        return loss

    def batches(self, rows: int, epoch: int = 0) -> list[NDArray[np.intp]]:
        """Return the indices of each batch that `fit` makes of so many rows in an epoch, counted from 0."""
        return [np.array(batch, np.intp) for batch in self._native.batches(max(rows, 0), epoch)]

    def queue(self, X: Any, y: Any, sample_weight: Any = None) -> None:
        """As `step`, but do not wait for the GPU. A step with NaN is skipped, and `wait` reports it."""
        rows = self._read(X, y, sample_weight)
        self._native.queue(rows)
        if _tensors.gpu_of(X) is not None and not all(
            _tensors.has_stream(values) and type(values) is type(X)
            for values in (X, y, sample_weight)
            if values is not None
        ):
            # Their library does not know of the stream that reads them, and could use their memory again too soon.
            self._held.append(rows)
            if len(self._held) > _MOST_HELD:
                self._native.steps()
                self._held.clear()

    def wait(self) -> float:
        """Finish the queued steps, and return their mean loss. Raises `InputError` if some were skipped."""
        try:
            return self._native.wait()
        finally:
            self._held.clear()
            self._warn()

    def forward(self, X: Any) -> Any:
        """Return the outputs that the next step finds: logits, or for a regressor values in the targets' units.

        They are a vector if a row has one. They are a tensor like `X`, if that is PyTorch's or CuPy's.
        """
        place = self._place_of(X, writes=True)
        rows = self._read_features(X, place)
        count = len(rows) if isinstance(rows, Rows) else len(X)
        outputs = self._filled(place, (count, self._native.outputs()), self._native.forward, rows)
        place.like = outputs
        self._forwarded: _Place | None = place
        return outputs

    def backward(self, gradient: Any) -> None:
        """Take that step, given the gradient of your whole loss at the outputs of `forward`."""
        place = self._forwarded
        if place is None:
            raise InputError("a gradient needs its outputs: call `forward` first")
        if place.gpu is None:
            gradient = np.asarray(_rows.unwrapped(gradient))
            if gradient.dtype.kind not in "fiu":
                raise InputError(f"the gradient must hold numbers, not {gradient.dtype}")
        shape = tuple(place.like.shape)
        if tuple(np.shape(gradient)) not in (shape, (*shape, 1)):
            raise InputError(f"the gradient has the shape {tuple(np.shape(gradient))}, but the outputs had {shape}")
        if self._order and len(shape) == 2:
            gradient = gradient[:, np.argsort(self._order).tolist()]
        if place.gpu is None:
            self._native.backward(np.require(gradient, np.float64, ["C", "A"]))
        elif _tensors.gpu_of(gradient) == place.gpu and _tensors.stream_of(place.like, place.gpu) != place.stream:
            raise InputError("`backward` must be called on the stream that `forward` was")
        else:
            self._native.backward(_tensors.exported("the gradient", gradient, place.like, place.gpu, place.stream))
        self._forwarded = None

    def predict(self, X: Any) -> Any:
        """Return what `model().predict`, or `predict_proba`, does. It is a tensor like `X`, as for `forward`."""
        place = self._place_of(X, writes=True)
        if place.gpu is not None:
            shape = (len(X), len(self._estimator.output_names_))
            return self._filled(place, shape, self._native.predict, self._read_features(X, place))
        model = self.model()
        values = model.predict_proba(X) if isinstance(model, Classifier) else model.predict(X)
        return _as_torch(values.astype(np.float32), X) if _tensors.is_torch(X) else values

    def model(self) -> Classifier | Regressor:
        """Return a fitted estimator with the weights as they are now, or their moving average."""
        estimator = copy.copy(self._estimator)
        estimator._adopt_from(self._native)
        self._warn()
        return estimator

    @property
    def steps(self) -> int:
        """The steps taken so far."""
        return self._native.steps()

    @property
    def lr(self) -> float:
        """The next step's learning rate. Setting it replaces the estimator's `lr`, which a schedule still scales."""
        return self._native.lr()

    @lr.setter
    def lr(self, lr: float) -> None:
        self._native.set_lr(lr)
        self._estimator.lr = lr

    @property
    def engine(self) -> dict[str, str]:
        """What runs the steps, as an estimator's `engine_`."""
        return self._native.engine()

    def __getstate__(self) -> tuple[Classifier | Regressor, _native.Trainer]:
        return self._estimator, self._native

    def __setstate__(self, state: tuple[Classifier | Regressor, _native.Trainer]) -> None:
        self._start(*state)

    def _start(self, estimator: Classifier | Regressor, native: _native.Trainer) -> None:
        self._estimator = estimator
        self._native = native
        self._forwarded = None
        self._held: list[Rows | Arrays] = []
        self._shape = tuple(native.input())
        self._targets = len(estimator._model.target_names)
        order = estimator._value_order()
        self._order = [] if order == sorted(order) else order
        has_numbers = isinstance(estimator, Regressor) or estimator.classes_.dtype.kind in "biuf"
        # Arrays that need none of the estimator's reading go straight to the library.
        self._takes_arrays = has_numbers and not isinstance(getattr(estimator, "class_weight", None), Mapping)
        self._reads_columns = estimator._model.is_table or estimator.resize is not None
        self._warn()

    def _warn(self) -> None:
        if notices := self._native.take_notices():
            warn_of(notices)

    def _place_of(self, X: Any, writes: bool = False) -> _Place:
        gpu = _tensors.gpu_of(X)
        if gpu is None:
            return _Place(X)
        own = self._native.gpu()
        if own is not None and own != gpu:
            raise InputError(f"X is on GPU {gpu}, but the trainer is on GPU {own}: set `gpu`")
        fits = self._takes_arrays and not (self._reads_columns and self._shape != (self._estimator.n_features_in_,))
        if own is None or not fits or (writes and not _tensors.has_stream(X)):
            warn_of(["X is on the GPU, but this engine, model or kind of tensor needs it copied to main memory"])
            return _Place(X)
        return _Place(X, gpu, _tensors.stream_of(X, gpu))

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Rows | Arrays:
        place = self._place_of(X)
        if place.gpu is not None:
            return self._on_gpu(place, {"X": X, "y": y, "sample_weight": sample_weight})
        X, y, sample_weight = (None if given is None else _rows.unwrapped(given) for given in (X, y, sample_weight))
        if (
            self._is_plain(X)
            and _is_array(y)
            and y.shape in self._target_shapes(len(X))
            and (sample_weight is None or (_is_array(sample_weight) and sample_weight.shape == (len(X),)))
        ):
            return Arrays(X, y, sample_weight, None)
        return self._estimator._training_rows(X, y, sample_weight, None, None, self._estimator._model)[0]

    def _read_features(self, X: Any, place: _Place) -> Rows | Arrays:
        if place.gpu is not None:
            return self._on_gpu(place, {"X": X, "y": None, "sample_weight": None}, labelled=False)
        if self._is_plain(X := _rows.unwrapped(X)):
            return Arrays(X, None, None, None)
        rows = self._estimator._rows_like(X, self._estimator._model)
        warn_of(rows.notices)
        return rows

    def _is_plain(self, X: Any) -> bool:
        is_flat = _is_array(X) and X.ndim == 2 and X.shape[1:] == self._shape
        return is_flat and self._takes_arrays and not self._reads_columns

    def _target_shapes(self, rows: int) -> list[tuple[int, ...]]:
        return [(rows,), (rows, 1)] if self._targets == 1 else [(rows, self._targets)]

    def _on_gpu(self, place: _Place, given: dict[str, Any], labelled: bool = True) -> Arrays:
        assert place.gpu is not None
        capsules = [
            _tensors.exported(name, values, place.like, place.gpu, place.stream) for name, values in given.items()
        ]
        shape, targets, weights = (None if values is None else tuple(values.shape) for values in given.values())
        sizes = [[size for size in sides if size != 1] for sides in ((shape or ())[1:], self._shape)]
        if not shape or len(shape) < 2 or sizes[0] not in (sizes[1], [math.prod(self._shape)]):
            raise InputError(f"X has the shape {shape}, but on the GPU the model takes rows of {self._shape}")
        if labelled and targets not in self._target_shapes(shape[0]):
            raise InputError(f"y has the shape {targets}, but it must have {self._target_shapes(shape[0])[0]}")
        if weights not in (None, shape[:1]):
            raise InputError(f"sample_weight has the shape {weights}, but X has {shape[0]} rows")
        return Arrays(capsules[0], capsules[1], capsules[2], place.stream)

    def _filled(self, place: _Place, shape: tuple[int, int], fill: Any, rows: Rows | Arrays) -> Any:
        if place.gpu is None:
            values = np.empty(shape, np.float32)
            fill(rows, values)
            values = _as_torch(values, place.like) if _tensors.is_torch(place.like) else values
        else:
            values = _tensors.room_beside(place.like, shape)
            fill(rows, _tensors.exported("the result", values, place.like, place.gpu, place.stream))
        self._warn()
        if shape[1] == 1:
            return values[:, 0]
        return values[:, self._order] if self._order else values


def _is_array(values: Any) -> bool:
    return (
        type(values) is np.ndarray
        and values.dtype in _PLAIN_TYPES
        and values.flags.c_contiguous
        and values.flags.aligned
    )


def _as_torch(values: NDArray[np.float32], like: Any) -> Any:
    return sys.modules["torch"].from_numpy(values).to(like.device)


def _from_shape(estimator: Classifier | Regressor, steps: int | None, classes: Any) -> _native.Trainer:
    if estimator.input_shape is None:
        raise InputError("a Trainer needs X and y, an estimator that is fitted, or one with an `input_shape`")
    shape = row_shape(estimator.input_shape)
    if isinstance(estimator, Classifier):
        estimator._multilabel = False
    names = estimator._declare_classes(classes, False)
    native = _native.Trainer(estimator._model_text(), estimator._trainer_options(), None, shape, None, steps, names)
    model = native.model()
    estimator.n_features_in_ = model.feature_count
    if isinstance(estimator, Classifier):
        estimator._multilabel = model.task == "multilabel"
        if classes is None or estimator._multilabel:
            estimator.classes_ = np.arange(len(model.output_names))
    return native
