"""For scripts/check-wheel, in an environment that has only the wheel and what it requires."""

import importlib.metadata
import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import snapfit

PACKAGE = Path(snapfit.__file__).parent
SYSTEM = re.compile(r"lib(c|m|z|dl|rt|pthread|gcc_s|stdc\+\+)\.so")


def test_it_is_small_and_typed():
    assert Path(os.environ["SNAPFIT_WHEEL"]).stat().st_size < 25e6
    assert PACKAGE.is_relative_to(sys.prefix)
    assert (PACKAGE / "py.typed").exists()
    assert (PACKAGE / "_native.pyi").exists()


def test_it_is_tagged_for_other_machines():
    python = "cp312-abi3" if sys.version_info >= (3, 12) else "-".join([f"cp3{sys.version_info.minor}"] * 2)
    assert f"-{python}-manylinux_2_" in os.environ["SNAPFIT_WHEEL"]


def test_it_holds_its_own_libraries_once_and_under_private_names():
    bundled = sorted(PACKAGE.with_suffix(".libs").iterdir())
    stems = [re.fullmatch(r"(.+)-[0-9a-f]{8}\.so.*", library.name)[1] for library in bundled]
    assert len(set(stems)) == len(stems) > 0
    for binary in (snapfit._native.__file__, shutil.which("snapfit")):
        listing = subprocess.run(["ldd", binary], capture_output=True, text=True, check=True).stdout
        for name, path in re.findall(r"(\S+) => (\S+)", listing):
            assert SYSTEM.match(name) or Path(path).resolve() in bundled, listing


def test_its_libraries_come_with_their_licences():
    licences = {file.name: file for file in importlib.metadata.files("snapfit") if "licenses" in file.parts}
    for library in PACKAGE.with_suffix(".libs").iterdir():
        name = re.match(r"lib([a-z]+)", library.name)[1]
        assert any(name in licence for licence in licences), library
    assert "GNU LESSER GENERAL PUBLIC LICENSE" in licences["LGPL"].read_text()
    assert "Wenzel Jakob" in licences["nanobind"].read_text()


@pytest.mark.parametrize("imports", ["snapfit, PIL.Image", "PIL.Image, snapfit"])
def test_it_works_beside_another_copy_of_its_image_libraries(imports):
    use = "PIL.Image.new('RGB', (9, 9)).save('a.png'); PIL.Image.open('a.png').save('a.jpg'); snapfit.devices()"
    subprocess.run([sys.executable, "-c", f"import {imports}; {use}"], check=True)


@pytest.mark.skipif(importlib.util.find_spec("torch") is None, reason="needs BESIDE=torch")
@pytest.mark.parametrize("imports", ["snapfit, torch", "torch, snapfit"])
def test_it_trains_beside_pytorch(imports):
    script = f"""
import {imports}
X = torch.randn(500, 3, generator=torch.Generator().manual_seed(0))
y = X @ torch.tensor([1.0, 2, 3])
fitted = snapfit.Regressor("mlp").fit(X, y)
assert fitted.score(X, y) > 0.99
assert torch.allclose(torch.linalg.lstsq(X, y[:, None]).solution[:, 0], torch.tensor([1.0, 2, 3]))
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_package_and_the_command_train():
    assert Path(shutil.which("snapfit")).is_relative_to(sys.prefix)
    X = np.random.default_rng(0).normal(size=(500, 3))
    y = X @ [1, 2, 3]
    np.save("x.npy", X)
    np.save("y.npy", y)
    train = "snapfit train x.npy --targets y.npy --model mlp --out model.safetensors"
    subprocess.run(train.split(), check=True)
    estimator = snapfit.Regressor("mlp").fit(X, y)
    assert estimator.score(X, y) > 0.99
    np.testing.assert_array_equal(snapfit.load("model.safetensors").predict(X), estimator.predict(X))


def test_the_extra_lets_the_command_read_parquet():
    Path("empty.parquet").write_bytes(b"PAR1\x15")
    refusal = subprocess.run(["snapfit", "inspect", "empty.parquet"], capture_output=True, text=True).stderr
    assert "pip install 'snapfit[files]'" in refusal
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", os.environ["SNAPFIT_WHEEL"] + "[files]"], check=True)
    write = "import pyarrow.parquet as p, pyarrow as a; p.write_table(a.table({'x': [0.5, 2, 7]}), 't.parquet')"
    subprocess.run([sys.executable, "-c", write], check=True)
    # Without the environment on the PATH, the command still finds its own interpreter.
    assert b"3 rows" in subprocess.check_output([shutil.which("snapfit"), "inspect", "t.parquet"], env={})
