"""Starting a trainer from an estimator, and scikit-learn's `partial_fit` on top of one."""

from typing import Any

import numpy as np

from . import _native
from ._errors import InputError, warn_of
from ._native import Rows
from ._options import as_settings
from ._weights import WeightsMixin

# A trainer leaves these to its caller.
_OF_A_RUN = (
    "validation",
    "split_by",
    "metric",
    "folds",
    "member_folds",
    "patience",
    "time_limit",
    "checkpoint",
    "resume",
)
_OF_HARDWARE = ("device", "engine", "precision", "threads", "gpu", "gpu_memory")
# At a recipe's full rate, the first steps of a fresh optimizer would undo much of a fit.
_GENTLE_STEPS = 100


class PartialFitMixin(WeightsMixin):
    def _declare_classes(self, classes: Any, required: bool) -> list[str]:
        """Take `classes` for all that there will be, and return the library's names for them."""
        if classes is not None:
            raise InputError("a Regressor has no `classes`")
        return []

    def _trainer_options(self) -> dict[str, Any]:
        return self._options() | dict.fromkeys(_OF_A_RUN) | {"split_seed": None}

    def _read_first(self, X: Any, y: Any, sample_weight: Any) -> Rows:
        start = getattr(self, "_model", None)
        if start is None:
            self._forget()
        return self._training_rows(X, y, sample_weight, None, None, start)[0]

    def _start_trainer(
        self, first: Rows, classes: list[str], options: dict[str, Any], steps: int | None = None
    ) -> _native.Trainer:
        """It goes on from the model, if there is one."""
        start = getattr(self, "_model", None)
        return _native.Trainer(self._model_text(), options, first, [], start, steps, classes if start is None else [])

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> None:
        rows = self._read_first(X, y, sample_weight)
        trainer = self._trainer_for(rows, self._declare_classes(classes, required=True))
        try:
            loss = trainer.epoch(rows)
        except KeyboardInterrupt:
            self._keep(trainer)
            raise
        self._keep(trainer)
        self.history_ = {**getattr(self, "history_", {})}
        self.history_["loss"] = [*self.history_.get("loss", []), loss]
        self.n_iter_ = 1
        warn_of(trainer.take_notices())

    def _trainer_for(self, rows: Rows, classes: list[str]) -> _native.Trainer:
        """The last call's, unless a parameter other than `lr` has changed since."""
        last: tuple[_native.Trainer | None, dict[str, str]] = getattr(self, "_training", (None, {}))
        trainer, earlier = last
        changed = {name for name, text in self._described().items() if earlier.get(name) != text}
        if trainer is not None and changed <= {"lr"} and (not changed or self.lr is not None):
            if changed and self.lr is not None:
                trainer.set_lr(self.lr)
            return trainer
        options = self._trainer_options()
        if self.schedule is None:  # Nobody knows how many calls will follow.
            options |= {"schedule": "constant", "ema": self.ema or 0}
            if self.warmup is None:
                is_recipe = not self.model or self._model_text() != self.model
                options |= {"epochs": None, "warmup": _GENTLE_STEPS if is_recipe and hasattr(self, "_model") else 0}
        return self._start_trainer(rows, classes, options)

    def _described(self) -> dict[str, str]:
        names = {"model", "preset", *_native.recipe_parameters(), *_OF_HARDWARE} - {*_OF_A_RUN, "epochs"}
        if isinstance(self.random_state, np.random.RandomState):
            names.remove("random_state")
        return {name: _native.option_text(getattr(self, name, None)) for name in names}

    def _keep(self, trainer: _native.Trainer) -> None:
        self._adopt_from(trainer)
        self._training: tuple[_native.Trainer, dict[str, str]] = (trainer, self._described())
        self.engine_ = trainer.engine()

    def _adopt_from(self, trainer: _native.Trainer) -> None:
        model = trainer.model()
        self._adopt(model)
        self.settings_ = as_settings(model.training[1] if model.training else {})
        # These were of the weights that a `fit` left.
        for stale in [name for name in vars(self) if name.startswith(("validation_", "best_", "cross_", "out_of_"))]:
            delattr(self, stale)
