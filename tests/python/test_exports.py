"""Each model is exported by the command line, run by ONNX Runtime and by a C compiler, and compared with `predict`."""

import ctypes
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import snapfit
from samples import blobs, classifier, command, field, houses, images, regressor, signals, slope

STRICT_C = ["cc", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-Werror"]
HOSTILE = ['*/ "); #error \\', "??/\n#error", "{0}%s\t7", "Größe", "predictions", "constant_9", "a\\"]


def days(column):
    return ((column - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy()


def as_numbers(X):
    X = np.asarray(X)
    return X / 255 if X.dtype == np.uint8 else X.astype(float)


def run_onnx(X):
    session = onnxruntime.InferenceSession("model.onnx")
    types = {"tensor(float)": np.float32, "tensor(double)": np.float64, "tensor(string)": object}
    feed = {}
    for wanted in session.get_inputs():
        if wanted.name == "input":
            values = as_numbers(X)
        elif wanted.type == "tensor(string)":
            values = X[wanted.name].fillna("").to_numpy()
        else:
            values = days(X[wanted.name]) if X[wanted.name].dtype.kind == "M" else X[wanted.name].to_numpy()
        feed[wanted.name] = values.astype(types[wanted.type]).reshape(len(X), *wanted.shape[1:])
    return session.run(None, feed)


def compile_c():
    subprocess.run([*STRICT_C, "-shared", "-fPIC", "model.c", "-o", "model.so", "-lm"], check=True)
    return ctypes.CDLL(str(Path("model.so").resolve()))


def c_names(library, which, count):
    return [name.decode() for name in (ctypes.c_char_p * count).in_dll(library, f"model_{which}_names")]


def c_column(library, index, column):
    if not pd.api.types.is_string_dtype(column.dtype):
        return days(column) if column.dtype.kind == "M" else column.to_numpy(float)
    library.model_category.restype = ctypes.c_double
    return [library.model_category(ctypes.c_long(index), text.encode()) for text in column.fillna("")]


def c_rows(library, X):
    if isinstance(X, pd.DataFrame):
        names = c_names(library, "input", X.shape[1])
        X = np.column_stack([c_column(library, index, X[name]) for index, name in enumerate(names)])
    return np.ascontiguousarray(as_numbers(X), np.float64 if hasattr(library, "model_input_names") else np.float32)


def run_c(library, X, outputs):
    rows = c_rows(library, X)
    values = np.full((len(rows), outputs), np.nan)
    return values, [library.model_predict(row.ctypes, out.ctypes) for row, out in zip(rows, values, strict=True)]


def run_c_in_floats(X, outputs):
    """No double may take part, not even by promotion."""
    flags = ["-DMODEL_FLOAT_ONLY", "-Wdouble-promotion"]
    subprocess.run([*STRICT_C, *flags, "-shared", "-fPIC", "model.c", "-o", "floats.so", "-lm"], check=True)
    library = ctypes.CDLL(str(Path("floats.so").resolve()))
    assert not hasattr(library, "model_predict")
    rows, values = np.ascontiguousarray(as_numbers(X), np.float32), np.full((len(X), outputs), np.nan, np.float32)
    for row, out in zip(rows, values, strict=True):
        library.model_predict_float(row.ctypes, out.ctypes)
    return values


def check_further_c_functions(estimator, X, expected, tolerance, in_floats):
    """The Jacobian, and an ensemble's spread. Each must keep to its scratch memory, and also predict."""
    jacobian = estimator.jacobian(X).reshape(*expected.shape, -1) * (255 if np.asarray(X).dtype == np.uint8 else 1)
    wanted = {"jacobian": (jacobian, "JACOBIAN_SCRATCH", 2e-4 * np.nanmax(np.abs(np.nan_to_num(jacobian)), axis=0))}
    if (estimator.ensemble or 1) > 1:
        wanted["predict_spread"] = (estimator._predict_values(X, True)[1], "SCRATCH", tolerance)
    command("export", "model.safetensors", "--c", "more.c", "--jacobian", *["--spread"] * (len(wanted) - 1))
    sizes = {name: int(size) for name, size in re.findall(r"#define MODEL_(\w+) (\d+)", Path("more.c").read_text())}
    for suffix in ["", "_float"][: 1 + in_floats]:
        flags = ["-DMODEL_FLOAT_ONLY", "-Wdouble-promotion"] if suffix else []
        subprocess.run([*STRICT_C, *flags, "-shared", "-fPIC", "more.c", "-o", f"more{suffix}.so", "-lm"], check=True)
        library, kind = ctypes.CDLL(str(Path(f"more{suffix}.so").resolve())), np.float32 if suffix else np.float64
        rows = c_rows(library, X).astype(kind) if suffix else c_rows(library, X)
        for name, (values, scratch_name, allowed) in wanted.items():
            outputs, found = np.full(expected.shape, np.nan, kind), np.full(values.shape, 7, kind)
            scratch = np.full(sizes[scratch_name] + 1, np.inf, np.float32)
            for arrays in zip(rows, outputs, found, strict=True):
                getattr(library, f"model_{name}{suffix}_in")(*(array.ctypes for array in (*arrays, scratch)))
            assert scratch[-1] == np.inf
            getattr(library, f"model_{name}{suffix}")(rows[0].ctypes, outputs[0].ctypes, found[0].ctypes)
            np.testing.assert_allclose(outputs, expected, rtol=0, atol=tolerance)
            np.testing.assert_array_equal(np.isnan(found), np.isnan(values))
            assert not (np.abs(found - values) > allowed).any(), name + suffix


def check_exports(estimator, X, y, queries=None, flags=()):
    estimator.fit(X, y).save("model.safetensors")
    command("export", "model.safetensors", "--onnx", "model.onnx", "--c", "model.c", *flags)
    X = X if queries is None else queries
    classifies = isinstance(estimator, snapfit.Classifier)
    expected = (estimator.predict_proba(X) if classifies else estimator.predict(X)).reshape(len(X), -1)
    tolerance = 1e-4 * (1 if classifies else np.std(np.asarray(y), axis=0).min())
    assert expected.std(axis=0).min() > 10 * tolerance, "a constant would hide mistakes"

    library = compile_c()
    from_c, c_classes = run_c(library, X, expected.shape[1])
    from_onnx = run_onnx(X)
    np.testing.assert_allclose(from_onnx[0], expected, rtol=0, atol=tolerance)
    np.testing.assert_allclose(from_c, expected, rtol=0, atol=tolerance)
    in_floats = isinstance(X, np.ndarray) and "--float64" not in flags
    check_further_c_functions(estimator, X, expected, tolerance, in_floats)
    if in_floats:
        np.testing.assert_allclose(run_c_in_floats(X, expected.shape[1]), expected, rtol=0, atol=tolerance)
    assert c_names(library, "output", expected.shape[1]) == estimator.output_names_
    if classifies and np.ndim(y) == 1:
        assert list(from_onnx[1]) == c_classes == list(expected.argmax(axis=1))
    for rows in (0, 1):
        assert run_onnx(X[:rows])[0].shape == (rows, expected.shape[1])


@pytest.mark.parametrize(
    "model",
    [
        "dense(7) relu dense(6) leaky_relu dense(5) tanh dense(6) gelu silu dense(9) sigmoid dense(3) softmax",
        "dense(7) sin dense(6) elu dense(5) selu dense(6) mish dense(9) softplus dense(3)",
        "dense(7) sin(2) dense(6) sin(0.5) dense(6) elu(0.3) dense(9) softplus(4) dense(5) prelu dense(3)",
        "dropout(0.1) tanh batchnorm dense(8) layernorm relu dropout(0.2) dense(3)",
        "residual(dense(6) relu residual(dropout(0.1) dense(6) gelu) dense(4)) relu residual(dense(4)) dense(3)",
    ],
)
def test_dense_layers(model):
    check_exports(classifier(model), *blobs())


@pytest.mark.parametrize(
    ("shape", "model"),
    [
        ((3, 9, 14), "conv(4,3) relu conv(5,3,stride=2,pad=1) maxpool(2,stride=1) flatten dense(3)"),
        ((2, 11, 7), "conv(4,2,pad=2) batchnorm silu residual(conv(4,3,pad=1) layernorm) avgpool(3) flatten dense(3)"),
        ((7, 10), "conv(3,3) maxpool(2) flatten residual(batchnorm) layernorm dense(3)"),
        ((1, 8, 5), "conv(6,3) tanh conv(3,1) globalavgpool"),
        ((2, 6, 5), "prelu conv(4,3) prelu flatten prelu dense(3)"),
        ((256,), "dense(8) relu dense(3)"),
    ],
)
def test_image_layers(shape, model):
    check_exports(classifier(model, batch=8, epochs=4), *images(shape))


@pytest.mark.parametrize(
    "model",
    [
        "conv1d(4,4,stride=2,pad=5,dilation=3) batchnorm relu maxpool1d(3,stride=2) flatten dense(1)",
        "avgpool1d(2) residual(conv1d(3,3,pad=2,dilation=2) layernorm prelu) conv1d(1,2) globalavgpool",
    ],
)
def test_signal_layers(model):
    check_exports(regressor(model), *signals())


@pytest.mark.filterwarnings("ignore:.*outside the range")
@pytest.mark.parametrize(
    ("inputs", "first"),
    [
        (3, "fourier(9,sigma=3)"),
        (1, "hashgrid(3,1,entries=8,base=3,growth=2.2)"),
        (2, "hashgrid(6,2,entries=128,base=3)"),
        (3, "hashgrid(2,4,entries=64,base=2,growth=3)"),
        (4, "hashgrid(2,8,entries=256,base=2,growth=4)"),
    ],
)
def test_field_layers(inputs, first):
    X, y = field(inputs)
    check_exports(regressor(f"{first} dense(8) sin(2) dense(1)"), X, y, np.vstack([X[:50], 1.5 * X[:50]]))


def many_columns():
    X, y = slope()
    return np.tile(X, 20), y


def shops():
    shop = np.arange(1500) % 290
    return pd.DataFrame({"shop": [f"s{index}" for index in shop]}), np.sin(shop)


@pytest.mark.parametrize(
    ("data", "parameters"),
    [
        (many_columns, {"bins": 4}),
        (shops, {"category_statistics": 1}),
        (signals, {"model": "conv1d(5,3) dense(1)"}),
    ],
)
def test_the_stated_flash_and_ram_are_what_a_compiler_finds(data, parameters):
    regressor(ensemble=4, epochs=1, **parameters).fit(*data()).save("model.safetensors")
    assert "of flash" in command("export", "model.safetensors", "--c", "model.c").stderr
    stated = {name: int(size) for name, size in re.findall(r"#define MODEL_(\w+) (\d+)", Path("model.c").read_text())}
    subprocess.run(["cc", "-c", "-fno-pic", "model.c"], check=True)
    sections = subprocess.run(["size", "-A", "model.o"], check=True, capture_output=True, text=True).stdout
    constants = sum(map(int, re.findall(r"^\.rodata\S* +(\d+)", sections, re.MULTILINE)))
    assert stated["FLASH_BYTES"] == pytest.approx(constants, abs=300)
    assert stated["RAM_BYTES"] == 4 * stated["SCRATCH"]


@pytest.mark.parametrize(
    ("loss", "outputs", "classes"),
    [(None, 1, 2), (None, 2, 2), ("binary-cross-entropy", 3, 3), ("mse", 3, 3), ("mae", 1, 2)],
)
def test_class_losses(loss, outputs, classes):
    X, y = blobs()
    check_exports(classifier(f"dense(8) relu dense({outputs})", loss=loss, ensemble=2), X, y % classes)


@pytest.mark.filterwarnings("ignore::snapfit.DataWarning")
def test_embedded_numbers_and_statistics_of_categories():
    X, y = houses(1500)
    X = X.assign(
        shop=[f"s{row % 290}" for row in range(1500)], seller=[f"p{row * row % 43}{row % 2}" for row in range(1500)]
    )
    X.loc[::37, "shop"] = X.loc[::41, "seller"] = None
    queries = X[:200].assign(seller=X.seller[200:400].to_numpy())
    queries.loc[1, ["shop", "seller"]] = "new"
    estimator = regressor(bins=6, embed_numbers=3, category_statistics=2, missing=3, epochs=1)
    check_exports(estimator, X, y, queries)
    assert "keys[]" in Path("model.c").read_text()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_embedded_numbers_of_an_array(dtype):
    X, y = slope()
    X = X.round(1).astype(dtype)  # Many rows then lie on an edge, where a code steps.
    X[::9, 0], X[::11, 1] = np.nan, -7.7
    check_exports(regressor(bins=6, embed_numbers=3, missing=float(dtype(-7.7)), epochs=2), X, y)


def test_edges_that_are_one_float():
    X = np.resize([0.1, 0.3, 0.1 + 0.2, 0.5], (400, 1))
    regressor(bins=8, epochs=1).fit(X, X[:, 0]).save("model.safetensors")
    command("export", "model.safetensors", "--c", "model.c")
    assert np.isfinite(run_c_in_floats(X, 1)).all()


def test_soft_labels():
    X, y = blobs()
    check_exports(classifier(), X, 0.1 + 0.7 * np.eye(3)[y])


def test_several_labels():
    X, _ = blobs()
    check_exports(classifier(), X, X[:, :3] > 1)


@pytest.mark.parametrize(
    ("loss", "outputs"),
    [
        ("mse", 2),
        ("huber", 2),
        ("poisson", 2),
        ("tweedie(1.3)", 2),
        ("relative-mse", 2),
        ("gaussian", 4),
        ("quantile(0.1,0.5,0.9)", 6),
    ],
)
def test_regression_losses(loss, outputs):
    X, y = slope()
    check_exports(regressor(f"dense(8) tanh dense({outputs})", loss=loss, ensemble=3), X, np.c_[y, 100 - y / 2])


@pytest.mark.filterwarnings("ignore::snapfit.DataWarning")
def test_whole_table_encoding():
    X, y = houses(900)
    X["street"] = [f"street {row % 300}" for row in range(len(X))]
    queries = X[:80].copy()
    queries.loc[1, ["city", "street"]] = "unseen"
    queries.loc[2, ["street", "rooms"]] = None
    queries.loc[3, "area"] = 1e12
    estimator = regressor(None, preset="quick", ensemble=2, epochs=3, lr=None)
    check_exports(estimator, X, y, queries)
    assert estimator.model_.startswith("embed")


def test_only_categories():
    X, y = houses()
    check_exports(regressor(), X[["city"]], y)


def test_numeric_table_has_one_input():
    X, y = houses()
    check_exports(regressor(None, preset="quick", epochs=3, lr=None), X[["area", "garden", "rooms"]], y)
    session = onnxruntime.InferenceSession("model.onnx")
    assert [(given.shape, given.type) for given in session.get_inputs()] == [(["batch", 3], "tensor(float)")]
    assert json.loads(session.get_modelmeta().custom_metadata_map["features"]) == ["area", "garden", "rooms"]


def test_names_stay_text():
    X, y = blobs(140)
    frame = pd.DataFrame(np.c_[X, X[:, :2] ** 2], columns=HOSTILE[:-1])
    frame[HOSTILE[-1]] = np.resize(HOSTILE, len(X))
    check_exports(classifier(), frame, np.array(HOSTILE)[y])
    assert Path("model.c").read_bytes().isascii()


def test_doubles_where_floats_are_too_coarse():
    X, y = slope()
    check_exports(regressor(), X + 1e9, y + 1e10, flags=["--float64"])
    assert "too coarse" in command("export", "model.safetensors", "--onnx", "coarse.onnx").stderr


def test_two_c_models_link_into_one_program_and_stay_in_their_scratch():
    regressor("dense(9) relu residual(dense(9)) dense(1)").fit(*slope()).export_c("a.c", prefix="a")
    classifier("conv(2,3) flatten dense(3)").fit(*images((5, 6))).export_c("b.c", prefix="b")
    Path("main.c").write_text("""
        #define A_DECLARATIONS_ONLY
        #define B_DECLARATIONS_ONLY
        #include "a.c"
        #include "b.c"
        int main(void) {
          double row[A_INPUTS] = {0, 100, 1}, value[A_OUTPUTS], probabilities[B_OUTPUTS];
          float dark[B_INPUTS] = {0}, scratch[A_SCRATCH + 1];
          scratch[A_SCRATCH] = 7;
          a_predict_in(row, value, scratch);
          b_predict(dark, probabilities);
          return !(scratch[A_SCRATCH] == 7 && value[0] > 58 && value[0] < 62 && probabilities[0] > 0);
        }\n""")
    subprocess.run([*STRICT_C, "main.c", "a.c", "b.c", "-o", "both", "-lm"], check=True)
    subprocess.run(["./both"], check=True)
    subprocess.run([*STRICT_C, "-fno-stack-protector", "-c", "a.c"], check=True)
    needed = subprocess.run(["nm", "-uj", "a.o"], capture_output=True, text=True, check=True).stdout.split()
    assert {name.removesuffix("f") for name in needed} <= {"cos", "exp", "fmod", "sin", "sincos", "sqrt"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "--onnx FILE"),
        (["--onnx", "model.safetensors"], "model.safetensors"),
        (["--c", "model.c", "--onnx", "absent/model.onnx"], "absent"),
        (["--c", "model.c", "--prefix", "a;b"], "--prefix"),
        (["--c", "model.c", "--spread"], "--spread needs an ensemble"),
    ],
)
def test_refusals_write_nothing(flags, message):
    regressor().fit(*slope()).save("model.safetensors")
    done = command("export", "model.safetensors", *flags, check=False)
    assert done.returncode != 0
    assert message in done.stderr
    assert [path.name for path in Path().iterdir()] == ["model.safetensors"]
    snapfit.load("model.safetensors")


def test_missing_values_and_usual_gaps():
    X, y = houses()
    X = X.assign(area=X.area.fillna(-9999), city=X.city.fillna("n.d."), sold=X.sold.fillna(pd.Timestamp("1900-01-01")))
    X.loc[5, "city"] = "NA"
    check_exports(regressor(missing=[-9999, "n.d.", "1900-01-01"]), X, y)


def test_c_tells_yes_from_no():
    X = pd.DataFrame({"smoker": ["yes", "no", "YES", "?"] * 20})
    model = regressor("dense(1)", lr=0.1).fit(X, [9, 1, 9, 4] * 20)
    model.export_c("model.c")
    np.testing.assert_allclose(run_c(compile_c(), X, 1)[0][:, 0], model.predict(X), rtol=1e-5)


@pytest.mark.filterwarnings("ignore::snapfit.DataWarning")
@pytest.mark.parametrize(("transform", "least"), [(None, 0), ("log", 0), ("log", 1)])
def test_calibrated_quantiles_and_logarithms(transform, least):
    X, y = slope()
    y = np.exp(y / 4 - 15)
    steps = {"loss": "quantile(0.1,0.9)", "target_transform": transform, "validation": 0.3, "ensemble": 2}
    check_exports(regressor("dense(8) tanh dense(4)", **steps), X, np.c_[y - y.min() + least, 1 / y])
    assert json.loads(command("inspect", "model.safetensors", "--json").stdout)["calibrated"]


@pytest.mark.parametrize("columns", [["city", "area", "years"], ["years", "rooms"]])
def test_offset(columns):
    X, y = houses()
    X = X.assign(years=np.linspace(-1, 2, len(X)))[columns]
    estimator = regressor(loss="tweedie", offset="years", ensemble=2, missing=-9)
    check_exports(estimator, X, y * np.exp(X.years))
    gaps = X[:2].assign(years=[np.nan, -9])
    assert np.isnan(run_onnx(gaps)[0]).all()
    assert np.isnan(run_c(compile_c(), gaps, 1)[0]).all()


@pytest.mark.parametrize("tta", ["flip", "shift", "both"])
def test_views_whitening_and_layers_without_biases(tta):
    model = "whiten gelu conv(4,3,bias=false) batchnorm(eps=0.05,scale=false) tanh dense(3,bias=false)"
    check_exports(classifier(model, tta=tta, ensemble=2, epochs=3), *images((2, 6, 7)))
