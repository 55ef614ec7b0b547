"""Estimators from weights that were trained elsewhere, and as PyTorch modules."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _native, _rows
from ._derivatives import DerivativesMixin
from ._errors import InputError, warn_of
from ._native import Model, ValueType

Imported = TypeVar("Imported", bound="WeightsMixin")


class WeightsMixin(DerivativesMixin):
    @classmethod
    def from_weights(
        cls: type[Imported],
        model: str,
        weights: Mapping[str, Any],
        input_shape: int | Sequence[int],
        *,
        classes: Any = None,
        **parameters: Any,
    ) -> Imported:
        """Return a fitted estimator with the network `model`, and `weights` as a PyTorch `state_dict` has them.

        It scales neither inputs nor targets, and `fit` goes on from these weights. `input_shape` is that of one row.
        `classes` are the labels of a classifier's outputs, in their order. `parameters` are the estimator's.
        """
        shape = row_shape(input_shape)
        parameters.setdefault("warm_start", True)
        estimator = cls(model, **parameters)
        arrays = {
            key: np.asarray(_rows.unwrapped(values), np.float32, order="C")
            for key, values in weights.items()
            if not key.endswith(".num_batches_tracked")
        }
        estimator._adopt(estimator._import(arrays, shape, classes))
        estimator.n_features_in_ = estimator._model.feature_count
        return estimator

    @classmethod
    def from_torch(
        cls: type[Imported],
        module: Any,
        input_shape: int | Sequence[int] | None = None,
        *,
        classes: Any = None,
        **parameters: Any,
    ) -> Imported:
        """Return a fitted estimator that predicts what an `nn.Sequential` does in evaluation mode.

        `input_shape` is needed unless the module's layers show it, as a first `Linear` does. The rest is as for
        `from_weights`.
        """
        from ._from_torch import Translation

        found = Translation(module, None if input_shape is None else row_shape(input_shape))
        estimator = cls.from_weights(found.text, found.weights, found.input_shape, classes=classes, **parameters)
        warn_of(found.notices())
        return estimator

    def to_torch(self) -> Any:
        """Return a `torch.nn.Module` that takes raw rows and gives what `predict`, or `predict_proba`, does."""
        model = self._fitted_model()
        formulas = _native.formulas_of(model)
        from ._to_torch import Predictor

        members = [_native.state_dict(model, member) for member in range(model.members)]
        return Predictor(
            formulas, members, model.task, self._value_order(), self._feature_places(), self.n_features_in_
        )

    def _import(self, weights: dict[str, NDArray[np.float32]], shape: list[int], classes: Any) -> Model:
        raise NotImplementedError

    def _imported_model(
        self, task: str, weights: dict[str, NDArray[np.float32]], shape: list[int], classes: list[str], kind: ValueType
    ) -> Model:
        for name in ("categorical", "numeric", "ignore", "offset", "target_transform"):
            if getattr(self, name) is not None:
                raise InputError(f"an imported network takes its inputs and targets as they are, so it has no `{name}`")
        options = {"task": task, "loss": self.loss}
        missing = self._load_options().missing
        return _native.import_model(self._model_text(), shape, weights, options, classes, kind, missing)


def row_shape(given: Any) -> list[int]:
    sizes = _rows.sizes("input_shape", given) if isinstance(given, str) else _rows.listed(given)
    if not 1 <= len(sizes) <= 3 or not all(isinstance(size, int | np.integer) and 0 < size < 2**31 for size in sizes):
        raise InputError(f"`input_shape` must be the one to three sizes of a row, not {given!r}")
    return [int(size) for size in sizes]
