import zlib

import pytest
from pages import ROOT, blocks_of, run_examples
from safetensors import safe_open
from safetensors.numpy import load_file
from samples import regressor, slope

PAGES = [str(path.relative_to(ROOT)) for path in sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])]
FILE_PAGE = "docs/model-file.md"


@pytest.mark.parametrize("page", [page for page in PAGES if page != FILE_PAGE and "python" in dict(blocks_of(page))])
def test_examples_run(page):
    assert run_examples(page) > 0


def test_the_checksum_recipe_gives_the_saved_checksum():
    regressor().fit(*slope()).save("model.safetensors")
    saved = safe_open("model.safetensors", "numpy").metadata()
    metadata = saved | {"checksum": ""}
    names = {"zlib": zlib, "metadata": metadata, "tensors": load_file("model.safetensors")}
    exec(dict(blocks_of(FILE_PAGE))["python"], names)
    assert metadata == saved
