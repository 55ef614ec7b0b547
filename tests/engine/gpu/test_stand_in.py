"""The command line and the Python package, on the cards of stand_in.cpp."""

import json
import os
import subprocess
import sys

import pytest

TRAIN = ["snapfit", "train", "rows.csv", "--target", "y", "--model", "dense(4) relu dense(1)", "--json"]


@pytest.fixture
def run(tmp_path):
    (tmp_path / "rows.csv").write_text("x,y\n" + "".join(f"{i / 7},{i / 3}\n" for i in range(64)))
    folder = os.environ["SNAPFIT_STAND_INS"]
    variables = {"LD_LIBRARY_PATH": folder, "SNAPFIT_CUDA_LIBRARIES": folder, "SNAPFIT_CACHE": str(tmp_path)}

    def run_on(gpus, *command, status=0):
        environment = os.environ | variables | {"STAND_IN_GPUS": gpus}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        return done

    return run_on


def test_a_run_that_began_on_a_gpu_resumes_on_the_cpu(run):
    resume = [*TRAIN, "--checkpoint", "state", "--resume", "--schedule", "constant", "--epochs"]
    assert json.loads(run("H100", *resume, "1").stdout)["engine"] == "fused"
    second = run("H100,start=46", *resume, "2")
    assert json.loads(second.stdout)["engine"] == "cpu"
    assert second.stderr.count("training on the CPU: GPU 0: the H100 is reserved") == 1
    assert "resuming from step" in second.stderr


def test_flags_rule_out_other_cards_and_devices(run):
    gpus = "H100,start=46;L4"
    assert "training with fused on GPU 1" in run(gpus, *TRAIN, "--out", "model").stderr
    assert "training on the CPU" in run(gpus, *TRAIN, "--gpu", "0").stderr
    assert "--device auto" in run(gpus, *TRAIN, "--device", "cuda", status=1).stderr
    predict = ["snapfit", "predict", "model", "rows.csv", "--precision", "bf16"]
    assert "predicting with fused on GPU 1" in run(gpus, *predict).stderr
    assert "reserved" in run(gpus, *predict, "--gpu", "0", status=1).stderr


def test_devices(run):
    text = run("V100;L4", "snapfit", "devices").stdout
    assert "cannot be used: the V100 is sm_70, which is not supported" in text
    assert "runs fused, cublas, tiled, naive" in text
    old, good = json.loads(run("V100;L4", "snapfit", "devices", "--json").stdout)["gpus"]
    assert (old["engines"], good["engines"][0]) == ([], "fused")
    assert "not supported" in old["why_not"]


def test_python_warns_and_goes_on(run):
    script = """
import snapfit
busy, good = snapfit.devices()["gpus"]
assert (busy["engines"], good["engines"][0]) == ([], "fused") and "reserved" in busy["why_not"]
rows = [[i / 7] for i in range(64)]
fitted = snapfit.Regressor("dense(1)", epochs=1).fit(rows, [row[0] for row in rows])
assert fitted.engine_["device"] == "cuda"
"""
    assert "DataWarning: training with fused on GPU 1" in run("H100,start=46;L4", sys.executable, "-c", script).stderr


def test_a_slow_compile_is_announced_but_is_no_warning(run, monkeypatch):
    monkeypatch.setenv("STAND_IN_COMPILE_MILLISECONDS", "900")
    assert run("H100", *TRAIN).stderr.count("compiling GPU kernels") == 1
    assert "compiling" not in run("H100", *TRAIN).stderr
    script = """
import snapfit
rows = [[i / 7] for i in range(64)]
assert snapfit.Regressor("dense(1)", epochs=1, verbose=True).fit(rows, [row[0] for row in rows]).notices_ == []
"""
    assert "compiling GPU kernels" in run("H100", sys.executable, "-W", "error::UserWarning", "-c", script).stderr
