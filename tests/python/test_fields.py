"""Networks that stand for a function of position, and the preset for smooth functions."""

import json
import runpy

import numpy as np
import pytest
import snapfit
from pages import ROOT
from safetensors.numpy import load_file
from samples import SMALL, command, field, regressor


def test_each_encoding_of_the_example_beats_a_plain_network():
    psnr = runpy.run_path(str(ROOT / "examples/fields.py"))["psnr"]
    assert min(psnr["SIREN"], psnr["Fourier"], psnr["hash grid"]) > psnr["plain"] + 3


@pytest.mark.parametrize("first", ["fourier(16,sigma=2)", "hashgrid(3,2,base=3)"])
def test_the_range_of_training_is_the_unit_cube(first):
    X, y = field(2)
    unit = (X - X.min(axis=0)) / np.ptp(X, axis=0)
    model = f"{first} dense(16) tanh dense(1)"
    fitted = regressor(model).fit(X, y)
    np.testing.assert_allclose(fitted.predict(X), regressor(model).fit(unit, y).predict(unit), atol=1e-3)
    fitted.save("model.safetensors")
    same = snapfit.Regressor.from_weights(model, load_file("model.safetensors"), 2)
    np.testing.assert_allclose(y.mean() + y.std() * same.predict(unit), fitted.predict(X), atol=2e-3)
    assert fitted.score(X, y) > 0.9


def test_frequencies_are_drawn_with_sigma_and_never_learn():
    def frequencies(**parameters):
        regressor("fourier(500,sigma=7) dense(1)", **parameters).fit(*field(2)).save("model.safetensors")
        return load_file("model.safetensors")["0.frequencies"]

    drawn = frequencies(epochs=1)
    assert drawn.shape == (500, 2)
    assert drawn.std() == pytest.approx(7, rel=0.1)
    np.testing.assert_array_equal(frequencies(epochs=3, ema=0.5, optimizer="adamw", weight_decay=1), drawn)


def test_the_surrogate_example_reaches_three_digits():
    assert runpy.run_path(str(ROOT / "examples/smooth_function.py"))["errors"].mean() < 1e-3


def test_scores_have_the_largest_and_the_relative_error():
    X, y = field(3)
    y = np.column_stack([y, 100 + X[:, 0]])
    np.save("x.npy", X)
    np.save("y.npy", y)
    model = snapfit.Regressor(preset="surrogate", epochs=2, **SMALL).fit(X, y)
    model.save("model.safetensors")
    report = json.loads(command("evaluate", "model.safetensors", "x.npy", "--targets", "y.npy", "--json").stdout)
    errors = model.predict(X) - y
    assert report["max_error"] == pytest.approx(np.abs(errors).max(), rel=1e-4)
    assert report["relative_error"] == pytest.approx(np.linalg.norm(errors) / np.linalg.norm(y), rel=1e-4)
