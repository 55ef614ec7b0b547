"""Searches for a learning rate with Optuna, prunes poor trials, and logs each epoch for TensorBoard."""

import optuna
import snapfit
from sklearn.datasets import load_digits
from tensorboard.summary import Writer

X, y = load_digits(return_X_y=True)


def objective(trial: optuna.Trial) -> float:
    writer = Writer(f"runs/trial-{trial.number}")

    def log(epoch: int, scores: dict[str, float]) -> None:
        for name, value in scores.items():
            writer.add_scalar(name, value, epoch)

    def prune(epoch: int, scores: dict[str, float]) -> None:
        trial.report(scores["validation_loss"], epoch)
        if trial.should_prune():
            raise optuna.TrialPruned

    lr = trial.suggest_float("lr", 1e-5, 1e-1, log=True)
    model = snapfit.Classifier("dense(32) relu dense(10)", lr=lr, epochs=20, validation=0.2)
    try:
        model.fit(X, y, callbacks=[log, prune])
    finally:
        writer.close()
    return min(model.history_["validation_loss"])


study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0), pruner=optuna.pruners.MedianPruner(3))
study.optimize(objective, n_trials=12)
print(f"lr {study.best_params['lr']:.2g}; `tensorboard --logdir runs` shows the curves")
