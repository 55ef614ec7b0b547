"""Rows of channels x length."""

import io
import pickle
import runpy

import numpy as np
import pandas as pd
import pytest
import snapfit
from pages import ROOT
from samples import command, regressor, signals

MODEL = "conv1d(4,3,dilation=2) tanh avgpool1d(2) dense(1)"


def test_the_example_tells_its_rhythms_apart():
    assert runpy.run_path(str(ROOT / "examples/signals.py"))["accuracy"] > 0.9


def test_a_channels_unit_makes_no_difference():
    X, y = signals()
    standard = (X - X.mean(axis=(0, 2), keepdims=True)) / X.std(axis=(0, 2), keepdims=True)
    fitted = regressor(MODEL).fit(X, y)
    np.testing.assert_allclose(fitted.predict(X), regressor(MODEL).fit(standard, y).predict(standard), atol=1e-4)
    assert regressor(MODEL, epochs=40).fit(X, y).score(X, y) > 0.9
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(X[:1]), fitted.predict(X[:1]))


def test_bytes_are_numbers_and_flat_rows_are_one_channel():
    X, y = signals()
    levels = np.clip(40 * X[:, 1] - 272, 0, 255).astype(np.uint8)
    expected = regressor(MODEL).fit(levels[:, None].astype(float), y).predict(levels[:, None])
    np.testing.assert_array_equal(regressor(MODEL).fit(levels, y).predict(levels), expected)


def test_a_constant_channel_does_no_harm():
    X, y = signals()
    X[:, 0] = 0.1
    assert regressor(MODEL, epochs=40).fit(X, y).score(X, y) > 0.9


def test_the_command_line_reads_arrays_and_tables_alike():
    X, y = signals()
    np.save("x.npy", X)
    np.save("y.npy", y)
    pd.DataFrame(X.reshape(len(X), -1)).add_prefix("x").assign(y=y).to_csv("x.csv", index=False)
    flags = ["--model", MODEL, "--epochs", 3, "--device", "cpu"]
    command("train", "x.npy", "--targets", "y.npy", *flags, "--out", "array.safetensors")
    command("train", "x.csv", "--target", "y", "--input-shape", "3x20", *flags, "--out", "table.safetensors")
    from_array, from_table = (snapfit.load(f"{name}.safetensors").predict(X) for name in ("array", "table"))
    np.testing.assert_allclose(from_table, from_array, atol=1e-4)
    predicted = command("predict", "array.safetensors", "x.npy").stdout
    np.testing.assert_allclose(pd.read_csv(io.StringIO(predicted)).iloc[:, -1], from_array, atol=1e-4)
    assert "--input-shape" in command("train", "x.csv", "--target", "y", *flags, check=False).stderr


def test_wrong_rows_are_refused():
    X, y = signals()
    fitted = regressor(MODEL, epochs=1).fit(X, y)
    with pytest.raises(snapfit.InputError, match="3x20"):
        fitted.predict(X.transpose(0, 2, 1))
    with pytest.raises(snapfit.InputError, match="channels x length, not 3x4x5"):
        regressor(MODEL).fit(X.reshape(-1, 3, 4, 5), y)
    X[7, 2, 5] = np.nan
    for call in (lambda: fitted.predict(X), lambda: regressor(MODEL).fit(X, y)):
        with pytest.raises(snapfit.InputError, match="row 8 has a value that is NaN"):
            call()


def test_swapped_sides_are_named_and_a_shape_may_be_text():
    X = np.random.default_rng(0).normal(size=(40, 3, 17))
    model = regressor("conv1d(4,3) globalavgpool dense(1)", epochs=1, input_shape="3x17")
    model.fit(X.reshape(40, -1), X[:, 0, 0])
    with pytest.raises(snapfit.InputError, match=r"17x3.*channels x length"):
        model.predict(X.transpose(0, 2, 1))
    with pytest.raises(snapfit.InputError, match="`input_shape` must be whole numbers"):
        model.set_params(input_shape="3 by 17").fit(X, X[:, 0, 0])
