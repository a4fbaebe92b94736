from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from transformer_edu import Translator, load_corpus, train
from transformer_edu.model import PAD_ID, AttentionLSTMModel, GRUModel, LSTMModel
from transformer_edu.text import pad
from transformer_edu.translation import PRESETS, beam_search, corpus_bleu, greedy_search
from transformer_edu.translation.recipes import preset_for

CLASSES = {"gru": GRUModel, "lstm": LSTMModel, "attention-lstm": AttentionLSTMModel}
SOURCES = [[4, 3], [5, 6, 7, 8, 9, 3], [3], [10, 4, 3]]
TARGETS = [[2, 5, 6, 7], [2], [2, 8, 8, 9, 4], [2, 11]]


@pytest.fixture(params=CLASSES)
def arch(request):
    return request.param


@pytest.fixture
def model(arch):
    torch.manual_seed(0)
    return CLASSES[arch](11, 12, d_model=9).double().eval()


def test_a_batch_gives_what_its_sentences_give_alone(model):
    together = model.teacher_forced(pad(SOURCES), pad(TARGETS))
    assert together.shape == (5, 4, 12)
    assert_close(together, model.out(model.final_states(pad(SOURCES), pad(TARGETS))))
    for row, (source, target) in enumerate(zip(SOURCES, TARGETS, strict=True)):
        assert_close(together[: len(target), row], model(pad([source]), pad([target]))[:, 0])


def test_steps_equal_teacher_forcing_while_rows_are_reordered(model):
    source, target = pad(SOURCES), pad(TARGETS)
    expected, state, rows = model.teacher_forced(source, target), model.start(source), torch.arange(4)
    for step, kept in enumerate([[3, 2, 1, 0], [0, 0, 1, 2, 3], [4, 2, 1], [0, 1, 2], [1]]):
        state.select(torch.tensor(kept))
        rows = rows[kept]
        assert_close(model.step(target[rows, step], state), expected[step, rows])


def test_every_step_depends_on_every_source_token_and_every_parameter_learns(model):
    source, target = pad(SOURCES[1:2]), pad(TARGETS[2:3])
    logits = model(source, target)
    for position in range(source.shape[1]):
        changed = source.index_fill(1, torch.tensor(position), 10)
        assert ((model(changed, target) - logits).abs().amax(dim=2) > 1e-9).all()
    logits.square().sum().backward()
    assert all(parameter.grad is not None for parameter in model.parameters())


def test_the_attention_lstms_encoder_equals_torchs_bidirectional_lstm():
    torch.manual_seed(0)
    model, source = AttentionLSTMModel(11, 12, 8, num_layers=1).eval(), pad(SOURCES)
    oracle = torch.nn.LSTM(8, 4, bidirectional=True)
    backwards = {f"{name}_reverse": each for name, each in model.backward_encoder.state_dict().items()}
    oracle.load_state_dict(model.forward_encoder.state_dict() | backwards)
    X, real, rnn = model.src_embedding(source.T) * 8**0.5, source != PAD_ID, torch.nn.utils.rnn
    packed, _ = oracle(rnn.pack_padded_sequence(X, real.sum(dim=1), enforce_sorted=False))
    expected = model.encoder_norm(rnn.pad_packed_sequence(packed)[0])
    assert_close(model.start(source).memory[real.T], expected[real.T])


def test_searches_give_a_batch_what_its_sentences_get_alone(model):
    def beams(sources):
        return [[each.ids for each in found] for found in beam_search(model, pad(sources), 3)]

    assert greedy_search(model, pad(SOURCES)) == [greedy_search(model, pad([each]))[0] for each in SOURCES]
    assert beams(SOURCES) == [beams([each])[0] for each in SOURCES]


def test_a_stopped_run_loads_and_resumes_to_the_same_weights(arch, small_corpus, tiny_recipe, tmp_path):
    out, options = tmp_path / "model.safetensors", {"preset": tiny_recipe, "steps": 6, "device": "cpu"}
    stopped = train(small_corpus, arch=arch, out=out, on_step=lambda now: now.history.steps == 3, **options)
    loaded = Translator.load(out)
    assert type(loaded.model) is CLASSES[arch]
    assert repr(loaded) == repr(stopped)  # the count of parameters: tied weights are still tied
    assert loaded.translate("The cat sleeps.", 2) == stopped.translate("The cat sleeps.", 2)
    with pytest.raises(ValueError, match=f"arch {arch}, not transformer"):
        train(small_corpus, arch="transformer", out=out, resume=True)
    resumed = train(small_corpus, out=out, resume=True, device="cpu")
    unbroken = train(small_corpus, **options | {"preset": replace(tiny_recipe, arch=arch)})
    assert_close(resumed.model.state_dict(), unbroken.model.state_dict(), atol=0, rtol=0)


def test_presets_are_adapted_to_recurrent_models_only(arch):
    assert all(preset_for(name, "transformer") == recipe for name, recipe in PRESETS.items())
    assert preset_for("quick", arch) == replace(PRESETS["quick"], arch=arch, embedding_decay=0.0)
    classic = preset_for("classic", arch)
    assert (classic.num_decoder_layers, classic.dropout, classic.learning_rate) == (2, 0.1, 1e-4)


def test_an_unknown_architecture_is_named(small_corpus):
    with pytest.raises(ValueError, match=r"attention-lstm.*not 'rnn'"):
        train(small_corpus, arch="rnn")


@pytest.mark.slow
def test_each_baseline_learns_the_phrasebook(arch):
    corpus, steps = load_corpus("phrasebook"), 150 if arch == "attention-lstm" else 200
    assert corpus_bleu(train(corpus, arch=arch, steps=steps).translate, corpus.valid) > 50
