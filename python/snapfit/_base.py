"""What the classifier and the regressor share."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.model_selection import check_cv
from sklearn.utils.validation import check_is_fitted, check_random_state

from . import _frames, _native, _rows
from ._errors import InputError, warn_of
from ._native import DateOrder, LoadOptions, Model, Rows
from ._options import as_settings
from ._progress import ProgressLine

Path: TypeAlias = str | os.PathLike[str]
Columns: TypeAlias = Sequence[str | int] | None
Callback: TypeAlias = Callable[[int, dict[str, float]], object]
Fitted = TypeVar("Fitted", bound="Estimator")


def _joined(callbacks: Any) -> Callable[[int, dict[str, float]], bool] | None:
    """One function that calls them all, and returns whether to stop. Only True does: many calls return a count."""
    each = [callbacks] if callable(callbacks) else _rows.listed(callbacks)
    if not all(map(callable, each)):
        raise InputError(f"`callbacks` must be functions of the epoch and its scores, not {callbacks!r}")

    def call_all(epoch: int, scores: dict[str, float]) -> bool:
        answers = [callback(epoch, dict(scores)) for callback in each]
        return any(isinstance(answer, bool | np.bool_) and answer for answer in answers)

    return call_all if each else None


@dataclass(repr=False, eq=False)
class Estimator(BaseEstimator):
    """The parameters are the flags of `snapfit train`. One left as None takes the recipe's value."""

    model: str | None = None
    _: KW_ONLY
    preset: str | None = None
    loss: str | None = None
    target_transform: Literal["log"] | None = None
    offset: str | None = None
    dropout: float | None = None
    init: str | None = None
    ensemble: int | None = None
    member_folds: int | None = None

    scaling: Literal["robust", "standard"] | None = None
    bins: int | None = None
    bin_gain: float | None = None
    embed_numbers: int | None = None
    category_statistics: int | None = None

    optimizer: str | None = None
    lr: float | None = None
    momentum: float | None = None
    nesterov: bool = False
    betas: tuple[float, float] | None = None
    beta1: float | None = None
    beta2: float | None = None
    weight_decay: float | None = None
    l1: float | None = None
    head_lr_factor: float | None = None
    bias_lr_factor: float | None = None
    tta: str | None = None
    clip_norm: float | None = None
    ema: float | None = None
    schedule: str | None = None
    warmup: float | None = None
    batch: int | Literal["full"] | None = None
    drop_last: bool | None = None
    epochs: int | None = None
    augment: str | None = None
    random_state: int | np.random.RandomState | None = 0
    warm_start: bool = False
    freeze: int | Sequence[int] | None = None

    validation: float | None = None
    split_seed: int = 0
    split_by: str | None = None
    metric: str | None = None
    folds: Any = None
    patience: int | None = None
    time_limit: float | None = None
    checkpoint: Path | None = None
    resume: bool = False

    categorical: Columns = None
    numeric: Columns = None
    ignore: Columns = None
    missing: str | float | Sequence[str | float] | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    input_shape: Sequence[int] | None = None
    resize: int | tuple[int, int] | None = None

    device: str = "auto"
    engine: str = "auto"
    precision: str = "auto"
    threads: int = 0
    gpu: int = 0
    gpu_memory: int | None = None
    stream: bool = False
    verbose: bool | Literal["auto"] = "auto"

    # With metadata routing, the groups of a search are for its splitter unless `set_fit_request` asks for them.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": False}

    def fit(
        self: Fitted,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        validation_data: tuple[Any, ...] | None = None,
        groups: Any = None,
        callbacks: Callback | Sequence[Callback] | None = None,
    ) -> Fitted:
        """Train on an array, a tensor or a frame.

        `validation_data` is `(X, y)` or `(X, y, sample_weight)`; the epoch that does best on it is kept. Rows with
        the same value in `groups` stay on one side of a split. After Ctrl-C the estimator holds the best model so far.

        With `folds`, a number or a scikit-learn splitter, the whole recipe is also trained without each fold. The
        scores are then in `cross_validation_`, and each row's held-out prediction is in `out_of_fold_`.

        Each of `callbacks` is called after each epoch with its number, from 1, and a dict of its scores. Returning
        True stops the run. So does an exception, which is raised once the estimator holds the best model so far.
        """
        after_epoch = _joined(callbacks)
        start = getattr(self, "_model", None) if self.warm_start else None
        if start is None:
            if getattr(self, "_lacks_recipe", False):
                self._lacks_recipe = False
                warn_of(["the file does not hold this model's recipe, so it is trained anew with plain defaults"])
            self._forget()
        rows, validation = self._training_rows(X, y, sample_weight, validation_data, groups, start)
        options = self._options() | self._own_folds(X, y, groups)
        with ProgressLine(self.verbose, "epoch", "loss") as progress:
            outcome = _native.train(rows, self._model_text(), options, validation, start, progress, after_epoch)
            losses = outcome["loss"]
            progress.finish(len(losses), losses[-1] if losses else None, outcome["notices"])
        self._record(outcome, outcome["validation"], outcome["best_epoch"])
        for stale in ("cross_validation_", "out_of_fold_", "_training"):
            if hasattr(self, stale):
                delattr(self, stale)
        earlier = getattr(self, "history_", {})
        keys = ["loss", *(key for key in ("validation_loss", "validation_score") if outcome[key])]
        self.history_: dict[str, list[float]] = {key: earlier.get(key, []) + outcome[key] for key in keys}
        self.n_iter_: int = len(losses)
        self.settings_: dict[str, str] = as_settings(dict(outcome["settings"]))
        self.mix_: list[dict[str, str]] = [as_settings(dict(variant)) for variant in outcome["mix"]]
        if folds := outcome.get("cross_validation"):
            self.out_of_fold_: NDArray[np.float64] = self._in_value_order(folds.pop("predictions"))
            self.cross_validation_: dict[str, Any] = folds
        if outcome["interruption"] is not None:
            raise outcome["interruption"]
        return self

    def evaluate(self, X: Any, y: Any, sample_weight: Any = None) -> dict[str, float]:
        """Return the scores that `snapfit evaluate` prints, such as `log_loss` or `rmse`."""
        model = self._fitted_model()
        rows = self._rows_like(X, model)
        _rows.check_pairing(X, y=y, sample_weight=sample_weight)
        self._add_targets(rows, y, sample_weight)
        metrics = model.evaluate(rows, self._prediction_options())
        warn_of(rows.notices)
        return metrics

    def save(self, path: Path) -> None:
        """Write a safetensors file for `snapfit.load` and the command line. The write is atomic."""
        self._fitted_model().save(os.fsencode(path))

    def export_onnx(self, path: Path, *, float64: bool = False) -> None:
        """Write the model, with its encoding, as ONNX."""
        warn_of(self._fitted_model().export_onnx(os.fsencode(path), float64))

    def export_c(self, path: Path, *, prefix: str = "model", jacobian: bool = False, spread: bool = False) -> None:
        """Write the model, with its encoding, as one C99 file whose public names begin with `prefix`.

        `jacobian` adds a function for the derivatives, and `spread` one for an ensemble's standard deviation.
        """
        self._fitted_model().export_c(os.fsencode(path), prefix, bool(jacobian), bool(spread))

    def __sklearn_clone__(self) -> Any:
        copy = super().__sklearn_clone__()
        if hasattr(self, "_stored_preset"):
            copy._stored_preset = self._stored_preset
        return copy

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.input_tags.three_d_array = True
        return tags

    def _add_targets(self, rows: Rows, y: Any, sample_weight: Any, training: bool = False) -> None:
        raise NotImplementedError

    def _task_options(self) -> dict[str, Any]:
        raise NotImplementedError

    def _value_order(self) -> list[int]:
        """For each column that the estimator predicts, its place among the library's."""
        return list(range(len(self.output_names_)))

    def _in_value_order(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        order = self._value_order()
        return values if order == sorted(order) else values[:, order]

    def _fitted_model(self) -> Model:
        check_is_fitted(self)
        return self._model

    def _forget(self) -> None:
        for name in list(vars(self)):
            if name in ("_model", "_column_names", "_training") or (name.endswith("_") and not name.startswith("_")):
                delattr(self, name)

    def _adopt(self, model: Model) -> None:
        self._model = model
        self.model_: str = model.text
        self.output_names_: list[str] = model.output_names

    def _record(self, outcome: dict[str, Any], scores: dict[str, float] | None, best_epoch: int | None) -> None:
        self._adopt(outcome["model"])
        self.validation_scores_ = scores
        self.validation_rows_: int = outcome["validation_basis"]["rows"]
        self.validation_baseline_: dict[str, float] | None = outcome["validation_basis"]["baseline"] or None
        self.best_epoch_ = best_epoch
        self.engine_: dict[str, str] = outcome["engine"]
        self.seconds_: dict[str, float] = {"setup": outcome["setup_seconds"], "train": outcome["train_seconds"]}
        self.notices_: list[str] = outcome["notices"] + outcome["warnings"]
        warn_of(outcome["warnings"])

    def _model_text(self) -> str:
        if self.model is not None and not isinstance(self.model, str):
            raise InputError(f"`model` must be text such as 'dense(64) relu dense(1)', not {self.model!r}")
        if self.model and self.preset:
            raise InputError("`model` and `preset` both choose the network: give one of them")
        # A loaded model's text stands for the preset that made it, whose encoding and defaults the text lacks.
        self._stored_preset: tuple[str, str]
        if hasattr(self, "_stored_preset") and self.model == self._stored_preset[0]:
            return self._stored_preset[1]
        return self.model or ""

    def _options(self) -> dict[str, Any]:
        options = dict(vars(self))
        if self.random_state is None or isinstance(self.random_state, np.random.RandomState):
            options["random_state"] = int(check_random_state(self.random_state).randint(2**31))
        options["checkpoint"] = os.fspath(self.checkpoint) if self.checkpoint else None
        options["preset"] = self.preset or None
        options["freeze"] = self.freeze if _native.option_text(self.freeze) else None
        return options | self._task_options()

    def _own_folds(self, X: Any, y: Any, groups: Any) -> dict[str, Any]:
        """The options that stand for a splitter, or for pairs of training and test indices."""
        if isinstance(self.folds, str) or not (hasattr(self.folds, "split") or isinstance(self.folds, Iterable)):
            return {}
        folds = [[np.asarray(part) for part in pair] for pair in check_cv(self.folds).split(X, y, groups)]
        parts = [part for pair in folds for part in pair if part.size]
        if not folds or any(part.ndim != 1 or part.dtype.kind not in "iu" or part.min() < 0 for part in parts):
            raise InputError("`folds` must give at least one pair of training and test indices, which count from 0")
        return {"folds": None, "own_folds": [(training.tolist(), test.tolist()) for training, test in folds]}

    def _prediction_options(self) -> dict[str, Any]:
        """The engine and the precision are training's alone, and a model from a GPU predicts where there is none."""
        device = "cpu" if self.device == "cpu" else "auto"
        return {"device": device, "threads": self.threads, "gpu": self.gpu, "gpu_memory": self.gpu_memory}

    def _predict_values(self, X: Any, spread: bool = False) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        model = self._fitted_model()
        if spread and model.members == 1:
            raise InputError("`return_std` needs an ensemble: set `ensemble` to 2 or more")
        rows = self._rows_like(X, model)
        values = model.predict(rows, self._prediction_options(), spread)
        warn_of(rows.notices)
        return values

    def _training_rows(
        self, X: Any, y: Any, sample_weight: Any, validation_data: Any, groups: Any, start: Model | None
    ) -> tuple[Rows, Rows | None]:
        rows = self._first_rows(X) if start is None else self._rows_like(X, start)
        if start is not None and not hasattr(self, "feature_names_in_"):
            self._remember_names(_rows.unwrapped(X))
        _rows.check_pairing(X, y=y, sample_weight=sample_weight, groups=groups)
        self._add_targets(rows, y, sample_weight, training=True)
        if groups is not None:
            _rows.set_groups(rows, groups)
        warn_of(rows.notices)
        if validation_data is None:
            return rows, None
        if not isinstance(validation_data, tuple | list) or len(validation_data) not in (2, 3):
            raise InputError("`validation_data` must be (X, y) or (X, y, sample_weight)")
        validation = self._rows_like(validation_data[0], rows if start is None else start)
        _rows.check_pairing(validation_data[0], y=validation_data[1])
        self._add_targets(validation, validation_data[1], validation_data[2] if len(validation_data) == 3 else None)
        warn_of(validation.notices)
        return rows, validation

    def _load_options(self, names: Sequence[str] = (), chosen: Sequence[str] = ()) -> LoadOptions:
        """`chosen` are the parameters whose columns are wanted, from among `names`."""
        options = LoadOptions()
        for parameter in chosen:
            setattr(options, parameter, _rows.chosen_names(parameter, getattr(self, parameter), names))
        options.missing = [_frames.text_of(value) for value in _rows.listed(self.missing)]
        options.threads = self.threads if isinstance(self.threads, int) and 0 < self.threads < 2**31 else 0
        if self.decimal not in (None, ".", ","):
            raise InputError(f"`decimal` must be '.' or ',', not {self.decimal!r}")
        if self.decimal is not None:
            options.decimal = self.decimal
        if self.date_order not in (None, *DateOrder.__members__):
            raise InputError(f"`date_order` must be 'dmy', 'mdy' or 'ymd', not {self.date_order!r}")
        if self.date_order is not None:
            options.date_order = DateOrder[self.date_order]
        sides = _rows.sizes("resize", self.resize)
        options.resize = 2 * sides if len(sides) == 1 else sides
        return options

    def _remember_names(self, X: Any) -> None:
        """A model of unnamed columns that goes on with named ones matches later frames by those names."""
        if not self._model.is_table and _frames.is_frame(X) and not _frames.is_numbered(X):
            self.feature_names_in_ = np.array(_frames.as_frame(X).names, dtype=object)

    def _first_rows(self, X: Any) -> Rows:
        """Read the rows that a new model is trained on, and remember their columns."""
        X = _rows.unwrapped(X)
        is_named = _frames.is_frame(X) and not _frames.is_numbered(X)
        if is_named:
            frame = _frames.as_frame(X)
            self.feature_names_in_ = np.array(frame.names, dtype=object)
        if not is_named or self.input_shape is not None:
            by_column = self.categorical is not None or self.ignore is not None or _rows.needs_columns(X)
            X = _rows.as_array(X, least_rows=1, by_column=by_column)
            self.n_features_in_: int = X[0].size
            if X.ndim > 2 or not by_column:
                options = self._load_options()
                options.input_shape = _rows.sizes("input_shape", self.input_shape)
                return _rows.array_rows(X, None, options)
            frame = _frames.as_frame(X)
        names = self._column_names = frame.names
        self.n_features_in_ = len(names)
        options = self._load_options(names, ("categorical", "numeric", "ignore"))
        # A loaded model's overrides may name columns that these rows lack.
        self._stored_overrides: dict[str, list[str]]
        for parameter, stored in getattr(self, "_stored_overrides", {}).items():
            if getattr(self, parameter) is None:
                taken = {*options.categorical, *options.numeric, *options.ignore}
                setattr(options, parameter, [name for name in stored if name in names and name not in taken])
        return Rows.from_frame(frame, None, options)

    def _rows_like(self, X: Any, like: Model | Rows) -> Rows:
        """Read rows as the training rows were read. A frame's columns are matched by name."""
        X = _rows.unwrapped(X)
        if not like.is_table:
            if _frames.is_pandas(X) and set(X.columns) == set(range(X.shape[1])):
                X = X if X.columns.is_monotonic_increasing else X.sort_index(axis=1)
            array = _rows.as_array(X, least_rows=0, by_column=False)
            known = _rows.listed(getattr(self, "feature_names_in_", None))
            if known and _frames.is_frame(X) and set(known) <= set(names := _frames.as_frame(X).names):
                places = {name: place for place, name in enumerate(names)}
                array = array[:, [places[name] for name in known]]
            if self.resize is None and array.ndim == 2:
                self._check_width(int(np.prod(array.shape[1:])))
            options = self._load_options()
            if self.resize is not None:
                options.input_shape = _rows.sizes("input_shape", self.input_shape)
            return _rows.array_rows(array, like, options)

        known = getattr(self, "_column_names", None) or _rows.listed(getattr(self, "feature_names_in_", None))
        known = known or _frames.numbered_names(self.n_features_in_)
        if _frames.is_frame(X):
            frame = _frames.as_frame(X)
            is_unnamed = _frames.is_pandas(X) and list(X.columns) == list(range(X.shape[1]))
            by_position = not set(known) <= set(frame.names) and (
                is_unnamed or known == _frames.numbered_names(len(known))
            )
        else:
            array = _rows.as_array(X, least_rows=0, by_column=True)
            frame, by_position = _frames.as_frame(array.reshape(len(array), int(np.prod(array.shape[1:])))), True
        if by_position:
            self._check_width(len(frame.names))
            frame.names = known
        return Rows.from_frame(frame, like, self._load_options(known, ("numeric",)))

    def _check_width(self, width: int) -> None:
        if width != self.n_features_in_:
            name = type(self).__name__
            raise InputError(f"X has {width} features, but {name} is expecting {self.n_features_in_} features as input")
