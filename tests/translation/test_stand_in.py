"""Training in bfloat16. Any processor can emulate it, so these run everywhere."""

from copy import deepcopy
from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from transformer_edu import Seq2SeqModel, train
from transformer_edu.model import AddNorm
from transformer_edu.text import pad
from transformer_edu.translation import _stand_in
from transformer_edu.translation._stand_in import StandIn, stand_in_for
from transformer_edu.translation._start import fresh_start
from transformer_edu.translation.loss import accumulate_gradients


def pretend_processor(monkeypatch, built_for_it):
    monkeypatch.setattr(_stand_in, "cpu_capabilities", lambda: {"avx512_bf16": built_for_it})


def gradient_of(model):
    return torch.cat([parameter.grad.flatten() for parameter in model.parameters()])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.1)])
def test_a_stand_in_follows_the_weights_and_gives_the_models_gradients(seed, dtype, tolerance):
    torch.manual_seed(seed)
    model = Seq2SeqModel(9, 9, 16, 2, 1 + seed, 2, 16, 0.0, tie_embeddings=bool(seed))
    stand_in = StandIn(model, dtype)
    torch.nn.init.normal_(model.out.weight, std=0.25)
    stand_in.prepare_step()
    plain = deepcopy(model)
    batch = [
        pad([[*torch.randint(4, 9, (length,)).tolist(), 3] for length in torch.randint(most, (21,)).tolist()])
        for most in (7, 9)
    ]
    loss = accumulate_gradients(model, *batch, workers=2, stand_in=stand_in)
    assert loss == pytest.approx(accumulate_gradients(plain, *batch), rel=tolerance / 5)
    ours, theirs = gradient_of(model), gradient_of(plain)
    assert ours.dtype == torch.float32
    assert (ours - theirs).norm() < tolerance * theirs.norm()


@pytest.mark.parametrize("mask_length", [50_000, 5_000])  # the second is too short for the input
def test_its_dropout_drops_the_right_share_and_other_units_at_each_step(monkeypatch, mask_length):
    monkeypatch.setattr(_stand_in, "_MASK_LENGTH", mask_length)
    torch.manual_seed(0)
    stand_in, outputs = StandIn(Seq2SeqModel(9, 9, 4, 1, 1, 1, 4, 0.2)), []
    for _ in range(2):
        stand_in.prepare_step()
        outputs.append(stand_in._drop(stand_in.copy.pe.dropout, torch.ones(200, 200)))
    assert outputs[0].unique().tolist() == [0, 1.25]
    assert outputs[0].mean().item() == pytest.approx(1, abs=0.02)
    assert (outputs[0] + outputs[1] == 0).float().mean().item() == pytest.approx(0.2**2, abs=0.01)


def test_a_model_whose_source_was_edited_gets_no_stand_in(small_corpus, tiny_recipe, monkeypatch):
    pretend_processor(monkeypatch, True)
    model = fresh_start(small_corpus, tiny_recipe, 0).model
    assert stand_in_for(model) is not None
    monkeypatch.setattr(AddNorm, "forward", lambda self, X, Y: self.norm(X + Y / 2))
    assert stand_in_for(model) is None


@pytest.mark.parametrize("built_for_it", [False, True])
def test_a_run_with_dropout_resumes_exactly_on_either_kind_of_processor(
    small_corpus, tiny_recipe, tmp_path, monkeypatch, built_for_it
):
    pretend_processor(monkeypatch, built_for_it)
    recipe, out = replace(tiny_recipe, shortlist=20, steps=6), tmp_path / "model.safetensors"

    def weights(preset=recipe, **options):
        return train(small_corpus, preset=preset, device="cpu", **options).model.state_dict()

    weights(out=out, on_step=lambda translator: translator.history.steps == 3)
    resumed = weights(out=out, resume=True)
    assert_close(resumed, weights(), atol=0, rtol=0)
    in_float32 = weights(replace(recipe, bfloat16=False))
    assert torch.equal(resumed["out.bias"], in_float32["out.bias"]) != built_for_it
