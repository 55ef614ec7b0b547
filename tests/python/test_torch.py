import copy
import pickle
import runpy

import numpy as np
import pandas as pd
import pytest
import snapfit
from adjusted import ADJUSTED
from pages import ROOT, run_examples
from samples import SMALL, blobs, classifier, field, houses, images, regressor, signals, slope

torch = pytest.importorskip("torch")
nn = torch.nn
load_file = pytest.importorskip("safetensors.torch").load_file
from snapfit.nn import Embed, Fourier, HashGrid, Residual, Sine  # noqa: E402

CASES = {
    "flatten dense(9) layernorm gelu dropout(0.1) dense(3)": [
        *(nn.Flatten(), nn.Linear(162, 9), nn.LayerNorm(9), nn.GELU(), nn.Dropout(), nn.Linear(9, 3))
    ],
    "conv(4,3) batchnorm relu residual(conv(4,3,pad=1) tanh) maxpool(2) flatten dense(3)": [
        *(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), Residual(nn.Conv2d(4, 4, 3, padding=1), nn.Tanh())),
        *(nn.MaxPool2d(2), nn.Flatten(), nn.Linear(24, 3)),
    ],
}


@pytest.mark.parametrize("model", CASES)
def test_weights_load_into_the_matching_sequential(model):
    X, y = images((3, 6, 9))
    estimator = classifier(model, epochs=3, batch=16).fit(X, y)
    estimator.save("model.safetensors")
    network = nn.Sequential(*CASES[model]).eval()
    network.load_state_dict(load_file("model.safetensors"))
    with torch.no_grad():
        probabilities = network(torch.from_numpy(X) / 255).softmax(dim=1)
    np.testing.assert_allclose(probabilities.numpy(), estimator.predict_proba(X), atol=1e-5)


def test_tensors_are_taken():
    X, y = images((12,))
    tensor = (torch.from_numpy(X) / 255).requires_grad_()
    from_tensors = classifier().fit(tensor, torch.from_numpy(y)).predict_proba(tensor)
    array = tensor.detach().numpy()
    np.testing.assert_array_equal(from_tensors, classifier().fit(array, y).predict_proba(array))


@pytest.mark.parametrize("page", ["docs/export.md", "docs/pytorch.md"])
def test_the_recipes_in_the_docs(page):
    assert run_examples(page, with_torch=True) > 0


def test_the_example_improves_on_its_module():
    names = runpy.run_path(str(ROOT / "examples/pytorch.py"))
    assert names["after"] > 0.9 > names["before"]


def every_layer():
    """Modules with their rows' shapes."""
    activations = [nn.ReLU(), nn.LeakyReLU(), nn.ELU(0.5), nn.SELU(), nn.GELU(), nn.SiLU(), nn.Mish(), nn.Softplus(2)]
    activations += [nn.Tanh(), nn.Sigmoid(), Sine(2), nn.Identity(), nn.Dropout(0.2), nn.PReLU(4), nn.LayerNorm(4)]
    yield nn.Sequential(*(Residual(nn.Linear(4, 4), each) for each in activations), nn.Linear(4, 9)), (4,)
    yield nn.Sequential(nn.BatchNorm1d(5), nn.Sequential(nn.Linear(5, 7), nn.Tanh()), nn.Linear(7, 2)), (5,)
    yield nn.Sequential(Embed([nn.Embedding(3, 2), nn.Embedding(2, 4)]), nn.Linear(8, 3)), (4,)
    yield nn.Sequential(nn.Flatten(), nn.Linear(12, 3)), (2, 2, 3)
    yield nn.Linear(3, 2), (3,)
    first = [nn.Conv2d(2, 5, 3, stride=2, padding=1), nn.BatchNorm2d(5), nn.PReLU(5), nn.MaxPool2d(2, 1)]
    block = Residual(nn.ReLU(inplace=True), nn.Conv2d(5, 5, 3, padding="same"), nn.LayerNorm([5, 3, 4]))
    last = [nn.AvgPool2d(2, 1), nn.Conv2d(5, 4, (2, 2), padding="valid"), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    yield nn.Sequential(*first, block, *last, nn.Linear(4, 3)), (2, 7, 9)
    yield (
        nn.Sequential(nn.Conv2d(1, 3, 2, padding=1), nn.Tanh(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(6, 9)),
        (1, 2, 3),
    )
    first = [nn.Conv1d(2, 5, 4, stride=2, padding=3, dilation=2), nn.BatchNorm1d(5), nn.PReLU(5), nn.MaxPool1d(3, 2)]
    block = Residual(nn.Conv1d(5, 5, 2, padding="same", dilation=2), nn.LayerNorm([5, 6]))
    last = [nn.AvgPool1d(2), nn.Conv1d(5, 4, 2), nn.AdaptiveAvgPool1d(1), nn.Flatten()]
    yield nn.Sequential(*first, block, *last, nn.Linear(4, 3)), (2, 27)
    for outputs in (2, 9):  # Derivatives go forward or back, whichever takes fewer passes.
        yield nn.Sequential(Fourier(3, 5, sigma=0.5), nn.Linear(10, outputs)), (3,)
        yield nn.Sequential(HashGrid(3, 4, 4, entries=64, base=2, growth=1.7), nn.Linear(16, outputs)), (3,)


def autograd_jacobian(module, x):
    x = x.clone().requires_grad_()
    outputs = module(x).reshape(len(x), -1)
    return torch.stack([torch.autograd.grad(each.sum(), x, retain_graph=True)[0] for each in outputs.T], dim=1).numpy()


def assert_close(actual, expected, tolerance=2e-5):
    actual, expected = (each.detach().numpy() if torch.is_tensor(each) else each for each in (actual, expected))
    assert actual.shape == expected.shape
    assert np.abs(actual - expected).max() <= tolerance * np.abs(expected).max()


@pytest.mark.parametrize("index", range(12))
def test_a_module_comes_in_and_goes_out_with_its_values_and_derivatives(index):
    torch.manual_seed(0)
    module, shape = list(every_layer())[index]
    x = torch.randn(20, *shape)
    with torch.no_grad():
        for parameter in module.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
        module(2 * x + 1)  # This moves the running statistics.
    estimator = snapfit.Regressor.from_torch(module, shape if index == 2 or len(shape) > 1 else None)
    module.eval()
    assert_close(estimator.predict(x), module(x))
    expected = autograd_jacobian(module, x)
    assert_close(estimator.jacobian(x), expected)
    v = torch.randn(expected.shape[:2])
    assert_close(estimator.vjp(x, v), np.einsum("ro,ro...->r...", v.numpy(), expected))
    back = estimator.to_torch()
    assert_close(back(x), module(x))
    for layer in range(len(back.members[0])):
        assert_close(estimator.features(x, layer), back.members[0][: layer + 1](x))
    assert snapfit.Regressor.from_torch(back.members[0], shape).model_ == estimator.model_


@pytest.mark.parametrize(
    ("model", "data"),
    [
        ("conv1d(4,3) batchnorm tanh maxpool1d(2) dense(1)", signals()),
        ("hashgrid(4,2,entries=32,base=3) dense(8) tanh dense(1)", field(2)),
        ("fourier(6) dense(8) sin(3) dense(1)", field(2)),
    ],
)
def test_signals_and_points_go_out_with_their_scaling(model, data):
    X, y = data
    estimator = regressor(model, ensemble=2).fit(X, y)
    X = (X[:20] + X[20:40]) / 2  # At the edge of a grid, rounding decides whether there is a slope.
    x = torch.from_numpy(X)
    assert_close(estimator.to_torch()(x), estimator.predict(X))
    assert_close(
        estimator.jacobian(X) * X.std(axis=0), autograd_jacobian(estimator.to_torch(), x) * X.std(axis=0), 1e-4
    )


def test_fit_takes_the_steps_that_pytorch_would():
    X, y = blobs()
    x = torch.from_numpy(X).float()
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Tanh(), nn.Linear(8, 3), nn.LogSoftmax(dim=1))
    estimator = snapfit.Classifier.from_torch(module, optimizer="sgd", lr=0.1, batch="full", epochs=5, **SMALL)
    optimizer = torch.optim.SGD(module.parameters(), lr=0.1)
    for _ in range(5):
        optimizer.zero_grad()
        nn.functional.nll_loss(module(x), torch.from_numpy(y)).backward()
        optimizer.step()
    assert_close(estimator.fit(X, y).predict_proba(X), module.eval()(x).exp())


def test_what_only_training_would_change_is_said():
    twice = nn.Linear(3, 3)
    layers = [nn.Linear(4, 3, bias=False), nn.BatchNorm1d(3, 0.01, None, affine=False), nn.PReLU(), twice, twice]
    module = nn.Sequential(*layers, nn.LayerNorm(3, elementwise_affine=False), nn.Linear(3, 2).requires_grad_(False))
    with pytest.warns(snapfit.DataWarning) as caught:
        estimator = snapfit.Regressor.from_torch(module.double())
    said = "\n".join(str(warning.message) for warning in caught)
    for part in [
        "none: BatchNorm1d at '1'",
        "0.1: BatchNorm1d",
        "PReLU at '2'",
        "shared in the module: Linear at '4'",
        "frozen",
    ]:
        assert part in said
    assert estimator.model.startswith("dense(3,bias=false) batchnorm(eps=0.01,scale=false)")
    x = torch.from_numpy(blobs()[0])
    assert_close(estimator.predict(x), module.eval()(x), 1e-4)


class Doubled(nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


class Skipping(nn.Sequential):
    def forward(self, x):
        return x


def hooked(module):
    module.register_forward_hook(lambda _, __, output: -output)
    return module


@pytest.mark.parametrize(
    ("layers", "shape", "message"),
    [
        ([nn.Linear(2, 2), nn.Sequential(nn.Hardswish())], None, "Hardswish at '1.0': snapfit has no such layer"),
        ([Doubled(2, 2)], None, "Doubled at '0'"),
        ([Skipping(nn.Linear(2, 2))], None, "Skipping at '0'.*Residual"),
        ([hooked(nn.Linear(2, 2))], None, "hook"),
        ([nn.Linear(2, 2), nn.LeakyReLU(0.2)], None, "negative_slope=0.2"),
        ([nn.Linear(2, 2), nn.GELU("tanh")], None, "approximate='tanh'"),
        ([nn.Linear(2, 2), nn.LayerNorm(2, eps=1e-3)], None, "eps=0.001"),
        ([nn.Linear(2, 2), nn.Softmax(dim=0)], None, "dim=0"),
        ([nn.Linear(2, 2), nn.Softmax(dim=1)], None, "softmax"),
        ([nn.Linear(2, 2), nn.Linear(3, 2)], None, "'1.weight' is 2x3"),
        ([nn.Linear(2, 2, device="meta")], None, "no real numbers"),
        ([nn.PReLU()], None, "give `input_shape`"),
        ([nn.Conv2d(1, 2, 3)], None, "give `input_shape`"),
        ([nn.Conv2d(1, 2, 3, dilation=2)], (1, 8, 8), r"dilation=\(2, 2\)"),
        ([nn.Conv2d(1, 2, (3, 1))], (1, 8, 8), r"kernel_size=\(3, 1\)"),
        ([nn.Conv2d(1, 2, 2, padding="same")], (1, 8, 8), "padding='same'"),
        ([nn.Conv2d(1, 2, 1), nn.MaxPool2d(3, ceil_mode=True)], (1, 8, 8), "ceil_mode=True"),
        ([nn.Linear(8, 2)], (1, 1, 8), "needs a Flatten"),
        ([nn.LayerNorm(8, elementwise_affine=False)], (1, 8, 8), "needs 1x8x8"),
    ],
)
def test_what_snapfit_lacks_is_refused_by_name(layers, shape, message):
    with pytest.raises(snapfit.InputError, match=message):
        snapfit.Regressor.from_torch(nn.Sequential(*layers), shape)


@pytest.mark.parametrize(("loss", "outputs"), [("mse", 1), ("quantile(0.1,0.9)", 2), ("gaussian", 2), ("tweedie", 1)])
def test_a_regressor_goes_out_with_its_scaling(loss, outputs):
    X, y = slope()
    X[:, 1] += 1e9
    estimator = regressor(f"dense(8) tanh dense({outputs})", loss=loss, ensemble=2, epochs=2).fit(X, y)
    state = torch.get_rng_state()
    module = pickle.loads(pickle.dumps(estimator.to_torch()))
    assert torch.equal(state, torch.get_rng_state())
    assert_close(module(torch.from_numpy(X)), estimator.predict(X), 1e-6)
    assert_close(autograd_jacobian(module, torch.from_numpy(X)), estimator.jacobian(X))
    with pytest.raises(snapfit.InputError, match="rows of 3 features"):
        module(torch.zeros(5, 4))


@pytest.mark.parametrize(("outputs", "settings"), ADJUSTED)
def test_a_regressor_goes_out_with_its_logarithm_calibration_and_offset(outputs, settings):
    X, y = slope()
    estimator = regressor(f"dense(8) tanh dense({outputs})", ensemble=2, epochs=1, **settings).fit(X, np.exp(y / 4))
    assert_close(estimator.to_torch()(torch.from_numpy(X)), estimator.predict(X), 1e-6)
    assert_close(autograd_jacobian(estimator.to_torch(), torch.from_numpy(X)), estimator.jacobian(X))


@pytest.mark.parametrize("loss", [None, "binary-cross-entropy", "mse"])
@pytest.mark.parametrize(("classes", "outputs"), [(3, "3)"), (2, "1) sigmoid"), ("labels", "3)")])
def test_a_classifier_goes_out_as_its_probabilities(loss, classes, outputs):
    X, y = blobs()
    labels = np.eye(3)[y] + np.eye(3)[y // 2] > 0 if classes == "labels" else np.array(["9", "10", "8"])[y % classes]
    estimator = classifier("dense(8) tanh dense(" + outputs, loss=loss, ensemble=2, epochs=1).fit(X, labels)
    assert_close(estimator.to_torch()(torch.from_numpy(X).float()), estimator.predict_proba(X))
    assert_close(autograd_jacobian(estimator.to_torch(), torch.from_numpy(X)), estimator.jacobian(X))


@pytest.mark.filterwarnings("ignore::snapfit.DataWarning")
def test_a_table_goes_out_with_its_bins_dates_gaps_and_codes():
    X, y = houses(600)
    X = X.assign(city=X.city.map({"Oslo": 0.1, "Köln": 7, "Rome": -2}), shop=np.arange(600) % 290, unused=3.0)
    X.loc[::17, "rooms"] = -1
    settings = {"categorical": ["city", "shop"], "ignore": ["unused"], "missing": -1, "epochs": 1, "ensemble": 2}
    X["seller"] = np.arange(600) % 58
    settings |= {"categorical": ["city", "shop", "seller"], "embed_numbers": 2, "category_statistics": 2}
    X = X[[*X.columns.drop("unused"), "unused"]]
    estimator = snapfit.Regressor(preset="quick", **settings, **SMALL).fit(X, y)
    X.loc[1, ["city", "shop"]] = 1000
    days = (X.sold - pd.Timestamp(0)) / pd.Timedelta(days=1)
    x = torch.tensor(X.assign(sold=days).to_numpy(np.float64))
    module = estimator.to_torch()
    for rows in (x, x.float(), x[:, :-1]):
        assert_close(module(rows), estimator.predict(X))
    assert_close(copy.deepcopy(module).double()(x), estimator.predict(X))
    assert_close(autograd_jacobian(module, x), np.nan_to_num(estimator.jacobian(X)), 1e-4)


@pytest.mark.filterwarnings("ignore::snapfit.DataWarning")
@pytest.mark.parametrize("shape", [(3, 5, 6), (5, 6, 3), (5, 6), (300,)])
@pytest.mark.parametrize("scale", [lambda X: X, lambda X: X / 255, lambda X: X / 100 - 1])
def test_images_go_out_in_the_layout_and_on_the_scale_of_training(shape, scale):
    X, y = images(shape)
    estimator = classifier("conv(3,2) relu dense(3)" if len(shape) > 1 else "dense(3)", epochs=1).fit(scale(X), y)
    for rows in (scale(X), scale(X).reshape(len(X), -1), X):
        assert_close(estimator.to_torch()(torch.from_numpy(rows)), estimator.predict_proba(rows), 1e-4)


def test_an_imported_module_keeps_its_missing_values():
    module = nn.Linear(2, 1)
    again = snapfit.Regressor.from_torch(module, missing=-1).to_torch()
    torch.testing.assert_close(again(torch.tensor([[-1.0, 5]])), module(torch.tensor([[0.0, 5]]))[:, 0])


def test_views_and_their_derivatives():
    X, y = images((2, 6, 7))
    X = X / 256
    model = "whiten gelu conv(4,3,bias=false) batchnorm(eps=0.05,scale=false) tanh dense(3,bias=false)"
    estimator = classifier(model, tta="both", ensemble=2, epochs=2, optimizer="muon").fit(X, y)
    module, tensor = estimator.to_torch(), torch.from_numpy(X[:5]).requires_grad_()
    probabilities = module(tensor)
    np.testing.assert_allclose(probabilities.detach(), estimator.predict_proba(X[:5]), atol=1e-5)
    expected = torch.autograd.grad(probabilities[:, 1].sum(), tensor)[0]
    np.testing.assert_allclose(estimator.jacobian(X[:5])[:, 1], expected, atol=1e-4 * expected.abs().max().item())
    frozen = [name for name, each in module.members[0].named_parameters() if not each.requires_grad]
    assert frozen == ["0.weight", "3.weight"]
