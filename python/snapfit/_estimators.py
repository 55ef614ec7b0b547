"""The classifier and the regressor."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from . import _frames, _native, _rows
from ._base import Estimator, Path
from ._errors import InputError, warn_of
from ._native import Model, Rows, ValueType
from ._options import as_parameters, as_settings
from ._partial_fit import PartialFitMixin


@dataclass(repr=False, eq=False, kw_only=True)
class Classifier(ClassifierMixin, PartialFitMixin):
    """A neural network that predicts a class, or several labels if y is a matrix of 0 and 1.

    A matrix of fractions gives soft labels: a probability for each class, which add up to 1 in each row.

    `model` is text such as "dense(128) relu dense(10)", a preset's name, or None for the recipe that suits the data.
    The other parameters are the flags of `snapfit train`; one left as None takes the recipe's value.
    """

    label_smoothing: float | None = None
    class_weight: Literal["balanced"] | Mapping[Any, float] | None = None

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> "Classifier":
        """Make one pass over these rows, and keep the optimizer for the next call.

        The first call settles the encoding, and needs all the `classes`.
        """
        self._partial_fit(X, y, sample_weight, classes)
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return a column for each of `classes_`."""
        values, _ = self._predict_values(X)
        return self._in_value_order(values)

    def predict_log_proba(self, X: Any) -> NDArray[np.float64]:
        """Return the logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's likeliest class, or its labels as 0 and 1."""
        model = self._fitted_model()
        if self._multilabel:
            return (self.predict_proba(X) > 0.5).astype(int)
        rows = self._rows_like(X, model)
        likeliest = model.likeliest(rows, self._prediction_options())[:, 0].astype(np.intp)
        warn_of(rows.notices)
        return self.classes_[np.argsort(self._output_places())[likeliest]]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy. With several labels, a row counts only if all are right."""
        model = self._fitted_model()
        several_columns = np.shape(_rows.unwrapped(y))[1:] > (1,)
        if (model.overrides["missing"] or several_columns) and not self._multilabel:
            return self.evaluate(X, y, sample_weight)["accuracy"]
        _rows.check_pairing(X, y=y, sample_weight=sample_weight)
        labels = _rows.in_order_of(model.target_names, _rows.unwrapped(y))
        return float(super().score(X, labels, _rows.unwrapped(sample_weight)))

    def _declare_classes(self, classes: Any, required: bool) -> list[str]:
        fitted = hasattr(self, "_model")
        if classes is None and required and not fitted and not self._multilabel:
            raise InputError("`classes` must be passed on the first call to partial_fit")
        if classes is None or self._multilabel:
            return []
        labels = np.unique(np.asarray(_rows.unwrapped(classes)))
        present = np.asarray(getattr(self, "classes_", ()))
        if {present.dtype.kind, labels.dtype.kind} == {"b", "i"} and set(labels.tolist()) <= {0, 1}:
            labels = labels.astype(present.dtype)
        names = [_frames.text_of(label) for label in labels]
        known = {_frames.text_of(label) for label in present}
        if fitted and known != set(names):
            raise InputError(f"`classes` is {labels.tolist()}, but the model has {present.tolist()}")
        if not known <= set(names):
            raise InputError(f"y has labels that are not in `classes`: {sorted(known - set(names))}")
        if not fitted:
            self.classes_: NDArray[Any] = labels
        return names

    def _output_places(self) -> list[int]:
        """The library sorts "9" before "10", and NumPy the other way round."""
        places = {_frames.text_of(name): place for place, name in enumerate(self.output_names_)}
        return [places[_frames.text_of(label)] for label in self.classes_]

    def _import(self, weights: dict[str, NDArray[np.float32]], shape: list[int], classes: Any) -> Model:
        labels = None if classes is None else np.asarray(_rows.unwrapped(classes))
        if labels is not None and (labels.ndim != 1 or not len(labels)):
            raise InputError(f"`classes` must be a list with a label for each output, not {classes!r}")
        names = [] if labels is None else [_frames.text_of(label) for label in labels]
        kind = ValueType.unstated if labels is None else _type_of(labels)
        model = self._imported_model("classification", weights, shape, names, kind)
        self._multilabel: bool = model.task == "multilabel"
        self.classes_ = np.arange(len(model.output_names)) if labels is None or self._multilabel else np.sort(labels)
        return model

    def _value_order(self) -> list[int]:
        return super()._value_order() if self._multilabel else self._output_places()

    def _adopt(self, model: Model) -> None:
        super()._adopt(model)
        if hasattr(self, "classes_") and not self._multilabel:
            # A label that is missing, or has only rows of weight zero, is no class. Equal texts are one.
            firsts = {_frames.text_of(label): place for place, label in reversed(list(enumerate(self.classes_)))}
            self.classes_ = self.classes_[sorted(firsts[_frames.text_of(name)] for name in self.output_names_)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _task_options(self) -> dict[str, Any]:
        if not (self.class_weight in (None, "balanced") or isinstance(self.class_weight, Mapping)):
            raise InputError(f"`class_weight` must be 'balanced', a dict or None, not {self.class_weight!r}")
        task = "multilabel" if self._multilabel else "classification"
        return {"task": task, "class_weight": "balanced" if self.class_weight == "balanced" else None}

    def _add_targets(self, rows: Rows, y: Any, sample_weight: Any, training: bool = False) -> None:
        labels = _rows.as_targets(y, len(rows), dtype=None)
        several = labels.ndim == 2 and labels.shape[1] > 1
        fitted = hasattr(self, "_model") or not training
        soft = several and (not self._multilabel if fitted else self.loss == "cross-entropy" or _has_fractions(labels))
        multilabel = several and not soft
        if several and isinstance(self.class_weight, Mapping):
            raise InputError("`class_weight` needs one class a row, but y has several columns")
        weights = None if sample_weight is None else _rows.as_weights(sample_weight, len(rows))
        if soft:
            classes = self._add_probabilities(rows, labels, _frames.column_names(y) if _frames.is_frame(y) else None)
        elif multilabel:
            classes = self._add_labels(rows, labels, _rows.target_names(y, labels.shape[1]))
        else:
            labels = column_or_1d(labels, warn=True)
            if labels.dtype.kind == "b" and hasattr(self, "_model") and self.classes_.dtype.kind in "iuf":
                labels = labels.astype(self.classes_.dtype)
            if labels.dtype.kind not in "biu":
                check_classification_targets(labels)
            classes = np.unique(labels)
            codes = np.searchsorted(classes, labels)
            rows.add_target(_frames.categories(_rows.target_names(y, 1, "label")[0], codes, classes, _type_of(classes)))
            if training and isinstance(self.class_weight, Mapping):
                known = {*classes, *getattr(self, "classes_", ())}
                if idle := [key for key in self.class_weight if key not in known]:
                    warn_of([f"`class_weight` has keys that are no class of y, and have no effect: {idle}"])
                if self.folds is not None:
                    warn_of(["a dict of `class_weight` also weighs the scores of `folds`"])
                each = np.array([self.class_weight.get(label, 1.0) for label in classes])
                weights = _rows.as_weights(weights, len(rows)) * each[codes]
        if weights is not None:
            rows.set_weights(weights.astype(np.float32))
        if training:
            self._set_classes(classes, multilabel)

    def _add_labels(self, rows: Rows, labels: NDArray[Any], names: list[str]) -> NDArray[Any]:
        if not np.isin(labels, (0, 1)).all():
            raise InputError("a y with several columns gives labels, so it must hold only 0 and 1, or probabilities")
        for name, column in zip(names, labels.T, strict=True):
            rows.add_target(_frames.numbers(name, column))
        return np.arange(len(names))

    def _add_probabilities(self, rows: Rows, probabilities: NDArray[Any], names: list[str] | None) -> NDArray[Any]:
        if names is None and hasattr(self, "_model") and len(self.classes_) == probabilities.shape[1]:
            names = self.output_names_
            if self._output_places() != list(range(len(names))):
                raise InputError(f"name the columns of y: training had {names}, but `classes_` has another order")
        names = names or [str(index) for index in range(probabilities.shape[1])]
        for name, column in zip(names, probabilities.T, strict=True):
            rows.add_target(_frames.numbers(name, column))
        return _labels_named(names, ValueType.unstated)

    def _set_classes(self, classes: NDArray[Any], multilabel: bool) -> None:
        if not hasattr(self, "_model"):
            self.classes_ = classes
            self._multilabel = multilabel
        elif new := set(map(_frames.text_of, classes)) - set(map(_frames.text_of, self.classes_)):
            raise InputError(f"a warm start keeps the model's classes, but y has new ones: {sorted(new)}")


@dataclass(repr=False, eq=False, kw_only=True)
class Regressor(RegressorMixin, PartialFitMixin):
    """A neural network that predicts one number or several.

    `model` is text such as "dense(64) relu dense(1)", a preset's name, or None for the recipe that suits the data.
    The other parameters are the flags of `snapfit train`; one left as None takes the recipe's value.
    """

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> "Regressor":
        """Make one pass over these rows, and keep the optimizer for the next call.

        The first call settles the encoding.
        """
        self._partial_fit(X, y, sample_weight, None)
        return self

    @overload
    def predict(self, X: Any, return_std: Literal[False] = False) -> NDArray[np.float64]: ...
    @overload
    def predict(self, X: Any, return_std: Literal[True]) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Return a column for each of `output_names_`, or a vector if there is only one.

        With `return_std`, also return the standard deviation over an ensemble's members.
        """
        values, spread = self._predict_values(X, return_std)
        if values.shape[1] == 1:
            values, spread = values[:, 0], spread[:, 0]
        return (values, spread) if return_std else values

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R². For the quantile and Gaussian losses it is that of the central prediction."""
        model = self._fitted_model()
        by_name = _frames.is_frame(y) and len(model.target_names) > 1
        if len(model.target_names) != len(self.output_names_) or model.overrides["missing"] or by_name:
            return self.evaluate(X, y, sample_weight)["r2"]
        _rows.check_pairing(X, y=y, sample_weight=sample_weight)
        values = _rows.in_order_of(model.target_names, _rows.unwrapped(y))
        return float(super().score(X, values, _rows.unwrapped(sample_weight)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _task_options(self) -> dict[str, Any]:
        return {"task": "regression"}

    def _import(self, weights: dict[str, NDArray[np.float32]], shape: list[int], classes: Any) -> Model:
        if classes is not None:
            raise InputError("a Regressor has no `classes`")
        return self._imported_model("regression", weights, shape, [], ValueType.unstated)

    def _add_targets(self, rows: Rows, y: Any, sample_weight: Any, training: bool = False) -> None:
        columns = _rows.as_targets(y, len(rows), dtype=np.float64).reshape(len(rows), -1).T
        for name, column in zip(_rows.target_names(y, len(columns)), columns, strict=True):
            rows.add_target(_frames.numbers(name, column))
        if sample_weight is not None:
            rows.set_weights(_rows.as_weights(sample_weight, len(rows)).astype(np.float32))


def _type_of(classes: NDArray[Any]) -> ValueType:
    """The labels' type, where their texts do not show it."""
    texts = [_frames.text_of(label) for label in classes]
    kind = _labels_named(texts, ValueType.unstated).dtype.kind
    if kind != "O" and isinstance(classes[0], str | bytes):
        return ValueType.text
    return ValueType.real if kind != "f" and classes.dtype.kind == "f" else ValueType.unstated


def _has_fractions(labels: NDArray[Any]) -> bool:
    return labels.dtype.kind == "f" and bool(((labels > 0) & (labels < 1)).any())


def _labels_named(names: list[str], kind: ValueType) -> NDArray[Any]:
    """A file holds classes as text. Unless it has their type, they become booleans or numbers that are spelled so."""
    if kind == ValueType.text:
        return np.array(sorted(names), dtype=object)
    if kind == ValueType.real:
        return np.sort(np.array(names).astype(np.float64))
    if names == ["False", "True"]:
        return np.array([False, True])
    for dtype in (np.int64, np.uint64, np.float64):
        with suppress(ValueError, OverflowError):
            labels = np.array(names).astype(dtype)
            if [_frames.text_of(label) for label in labels] == names and np.isfinite(labels).all():
                return np.sort(labels)
    return np.array(sorted(names), dtype=object)


def _restore_recipe(estimator: Estimator, model: Model) -> None:
    if model.training is None:
        estimator._lacks_recipe = True
        return
    options, settings = model.training
    given = as_parameters(options)
    if preset := given.pop("preset", None):
        estimator._stored_preset = (model.text, "" if preset == "auto" else preset)
    # What a file says cannot reach a parameter such as `checkpoint`, which is not the model's.
    known = set(_native.recipe_parameters()) & set(estimator.get_params())
    estimator.set_params(**{name: value for name, value in given.items() if name in known})
    estimator.settings_ = as_settings(settings)


def load(path: Path) -> Classifier | Regressor:
    """Read a model that `save` or the command line wrote. Its parameters are those that it was trained with."""
    os.stat(path)  # for Python's own FileNotFoundError
    return estimator_of(Model.load(os.fsencode(path)))


def estimator_of(model: Model) -> Classifier | Regressor:
    arguments = ",".join(str(np.float32(argument)) for argument in model.loss_arguments)
    loss = f"{model.loss}({arguments})" if arguments else model.loss
    kind = Regressor if model.task == "regression" else Classifier
    # A mix finds its own number of members.
    is_mix = model.training is not None and dict(model.training[0]).get("preset") == "best"
    estimator = kind(model.text, loss=loss, ensemble=None if is_mix else model.members)
    _restore_recipe(estimator, model)
    estimator._adopt(model)
    estimator.n_features_in_ = model.feature_count
    overrides = model.overrides
    estimator.missing = overrides.pop("missing") or None
    estimator._stored_overrides = overrides
    if model.is_table:
        estimator._column_names = model.feature_names
        estimator.feature_names_in_ = np.array(model.feature_names, dtype=object)
    if isinstance(estimator, Classifier):
        names = model.output_names
        estimator._multilabel = model.task == "multilabel"
        estimator.classes_ = np.arange(len(names)) if estimator._multilabel else _labels_named(names, model.label_type)
    return estimator
