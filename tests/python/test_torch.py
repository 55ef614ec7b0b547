import numpy as np
import pytest
from pages import run_examples
from samples import classifier, images

torch = pytest.importorskip("torch")
nn = torch.nn
load_file = pytest.importorskip("safetensors.torch").load_file


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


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


def test_the_recipe_in_the_docs():
    assert run_examples("docs/export.md", with_torch=True) > 0
