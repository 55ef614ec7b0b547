"""A trainer's steps against PyTorch's. Those on a GPU are skipped without one."""

import copy
import runpy

import numpy as np
import pytest
import snapfit
from pages import ROOT, run_examples

torch = pytest.importorskip("torch")
nn = torch.nn
HAS_GPU = torch.cuda.is_available() and not snapfit.devices()["why_no_gpu"]
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="there is no GPU")
ENGINES = ["cpu", "reference", pytest.param("tiled", marks=needs_gpu)]


def pair(engine, **parameters):
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(5, 9), nn.Tanh(), nn.BatchNorm1d(9), nn.Linear(9, 7), nn.SiLU(), nn.Linear(7, 3))
    estimator = snapfit.Regressor.from_torch(module, engine=engine, precision="fp32", threads=1, **parameters)
    device = "cuda" if engine == "tiled" else "cpu"
    return module.to(device), snapfit.Trainer(estimator), device


def expect_same_weights(trainer, module):
    trained = trainer.model().to_torch().members[0].state_dict()
    for key, values in module.state_dict().items():
        if "num_batches" not in key:
            torch.testing.assert_close(trained[key], values.cpu(), atol=2e-5, rtol=1e-4, msg=key)


@pytest.mark.parametrize("engine", ENGINES)
def test_any_loss(engine):
    module, trainer, device = pair(engine, optimizer="sgd", lr=0.05, momentum=0.5, weight_decay=0.01)
    optimizer = torch.optim.SGD(module.parameters(), lr=0.05, momentum=0.5, weight_decay=0.01)

    def contrastive(outputs):
        return nn.functional.cross_entropy(outputs @ outputs.flip(0).T, torch.arange(len(outputs), device=device))

    for rows in (20, 7, 90, 20):
        X = torch.randn(rows, 5, device=device)
        expected = module(X)
        outputs = trainer.forward(X).requires_grad_()
        torch.testing.assert_close(outputs, expected, atol=2e-5, rtol=1e-4)
        trainer.backward(torch.autograd.grad(contrastive(outputs), outputs)[0])
        optimizer.zero_grad()
        contrastive(expected).backward()
        optimizer.step()
    expect_same_weights(trainer, module)


@pytest.mark.parametrize("frozen", [[0], [2, 3], [-1]])
@pytest.mark.parametrize("engine", ENGINES)
def test_frozen_layers(engine, frozen):
    module, trainer, device = pair(engine, optimizer="adamw", lr=0.01, weight_decay=0.3, clip_norm=0.1, freeze=frozen)
    for place in frozen:
        module[place].requires_grad_(False)
    optimizer = torch.optim.AdamW(module.parameters(), lr=0.01, weight_decay=0.3)
    for step in range(5):
        trainer.lr = optimizer.param_groups[0]["lr"] = 0.01 / (step + 1)
        X, y = torch.randn(20, 5, device=device), torch.randn(20, 3, device=device)
        loss = nn.functional.mse_loss(module(X), y)
        assert trainer.step(X, y) == pytest.approx(loss.item(), rel=1e-4)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(module.parameters(), 0.1)
        optimizer.step()
    expect_same_weights(trainer, module)


def test_the_example_and_the_page():
    assert runpy.run_path(str(ROOT / "examples/own_loss.py"))["similarity"] > 0.99
    assert run_examples("docs/trainer.md", with_torch=True) > 0


@needs_gpu
@pytest.mark.filterwarnings("error::snapfit.DataWarning")
@pytest.mark.parametrize("library", ["torch", "cupy", "jax"])
def test_tensors_on_the_gpu_give_the_weights_that_arrays_give(library):
    send = (lambda array: torch.tensor(array).cuda()) if library == "torch" else None
    send = send or pytest.importorskip({"jax": "jax.numpy"}.get(library, library)).asarray
    X = np.random.default_rng(0).normal(3, 2, size=(64, 4)).astype(np.float32)
    y = (X[:, 0] > 3) + 2 * (X[:, 1] > 3)
    on_gpu = snapfit.Trainer(snapfit.Classifier("dense(16) relu dense(4)", device="cuda", lr=0.01), X, y)
    on_host = copy.deepcopy(on_gpu)
    with torch.cuda.stream(torch.cuda.Stream()):
        for step in range(300):
            on_gpu.queue(send(X) + (np.nan if step == 200 else step % 2), send(y))
            if step != 200:
                on_host.step(X + step % 2, y)
        with pytest.raises(snapfit.InputError, match="in number 201, row"):
            on_gpu.wait()
        assert on_gpu.epoch(send(X), send(y)) == pytest.approx(on_host.epoch(X, y))
        with pytest.raises(snapfit.InputError, match="must be there too"):
            on_gpu.step(send(X), y)
        with pytest.raises(snapfit.InputError, match="X has the shape"):
            on_gpu.step(send(X).reshape(32, 8), send(y))
        np.testing.assert_array_equal(on_gpu.predict(X), on_host.predict(X))
        if library != "jax":
            shares = on_gpu.predict(send(X))
            assert type(shares) is type(send(X))
            np.testing.assert_allclose(torch.from_dlpack(shares).cpu(), on_host.predict(X), atol=0.05)
    assert on_gpu.engine["engine"] == "fused"


@needs_gpu
def test_tensors_on_the_gpu_are_copied_for_the_cpu():
    X = torch.randn(20, 4, device="cuda")
    trainer = snapfit.Trainer(snapfit.Regressor("dense(1)", device="cpu"), X, X[:, 0])
    expected = copy.deepcopy(trainer).step(X.cpu(), X[:, 0].cpu())
    with pytest.warns(snapfit.DataWarning, match="copied to main memory"):
        assert trainer.step(X, X[:, 0]) == expected
        trainer.backward(trainer.forward(X))
        assert trainer.predict(X).is_cuda
