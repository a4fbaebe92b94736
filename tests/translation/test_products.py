import pytest
import torch
from torch import nn
from torch.testing import assert_close

from transformer_edu import Translator, load_corpus
from transformer_edu.translation import _products

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")


def pretend_to_be(monkeypatch, name):
    monkeypatch.setattr(_products, "cpu_capabilities", lambda: {"cpu_name": name})


@pytest.mark.parametrize(
    ("name", "rows", "rerouted"), [("AMD Ryzen", 400, True), ("AMD Ryzen", 3, False), ("Intel", 400, False)]
)
@torch.no_grad()
def test_linear_layers_give_the_same_by_either_library(monkeypatch, name, rows, rerouted):
    pretend_to_be(monkeypatch, name)
    torch.manual_seed(0)
    layers, X = [nn.Linear(70, 500), nn.Linear(70, 9)], torch.randn(70, rows).T
    with torch.profiler.profile() as profile:
        output = _products.Product(*layers)(X)
    assert_close(output, torch.cat([layer(X) for layer in layers], dim=1))
    assert any("_linear_pointwise" in event.name for event in profile.events()) == rerouted


@pytest.mark.parametrize("beam_size", [1, 4])
def test_the_translations_do_not_depend_on_the_processors_maker(monkeypatch, beam_size):
    translator, sentences = Translator.load(), [source for source, _ in load_corpus("phrasebook").train[:260]]
    pretend_to_be(monkeypatch, "Intel")
    expected = translator.translate(sentences, beam_size)
    pretend_to_be(monkeypatch, "AMD Ryzen")
    assert translator.translate(sentences, beam_size) == expected
