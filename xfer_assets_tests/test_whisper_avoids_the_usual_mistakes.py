from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import soxr
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import gelu
from transformers import WhisperForConditionalGeneration, WhisperProcessor
from transformers.models.whisper.tokenization_whisper import LANGUAGES

from xfer_assets.asr import whisper
from xfer_assets.asr.decoding import transcribe
from xfer_assets.asr.hardware import accelerator_for
from xfer_assets.asr.loops import length_never_repeated, without_loops
from xfer_assets.asr.recogniser import Clip
from xfer_assets.asr.whisper import Whisper, window_seconds
from xfer_assets.asr.whisper_languages import CODES_OF_TOKEN, token_for
from xfer_assets.asr.whisper_packing import convolve
from xfer_assets.asr.whisper_tokens import characters_in_token
from xfer_assets.corpus import audio
from xfer_assets.demo.espeak import Espeak
from xfer_assets.errors import XferError
from xfer_assets_tests.making import descend

START, SWAHILI, TRANSCRIBE, NO_TIMESTAMPS, END = 50258, 50318, 50359, 50363, 50257
# Whisper's default suppress list bans the colon, the quotation marks and the word-initial apostrophe.
TEXTS = ["ng'ombe: 'ana \"maji\"", "mtoto", "mwalimu anataka kitabu kikubwa sana leo usiku na kesho asubuhi"]


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    espeak, folder, clips = Espeak(), tmp_path_factory.mktemp("synthetic"), []
    for index, text in enumerate(TEXTS):
        path = folder / f"{index}.wav"
        soundfile.write(path, soxr.resample(espeak.speak(text, "sw", 160, 50), espeak.sample_rate, 16_000), 16_000)
        clips.append(Clip(path, soundfile.info(path).duration, text))
    return clips


@pytest.fixture(scope="module")
def tuned(whisper_tiny, clips):
    model = Whisper(whisper_tiny, "sw", "compact")
    descend(model, clips, epochs=20, learning_rate=2e-4)
    return model


def texts(model, clips):
    return [found.text for found in transcribe(model, clips, accelerator_for("fp32"))]


def plain_transformers(folder, clips):
    processor = WhisperProcessor.from_pretrained(folder)
    features = processor([audio.load(clip.audio) for clip in clips], sampling_rate=16_000, return_tensors="pt")
    return WhisperForConditionalGeneration.from_pretrained(folder), processor, features.input_features


def test_training_and_decoding_share_one_prefix_with_one_start_token(small_whisper, clips, monkeypatch):
    model, seen, look_up = Whisper(small_whisper, "sw", "compact"), [], torch.embedding
    monkeypatch.setattr(
        torch, "embedding", lambda table, ids, *rest: seen.extend(ids.tolist()) or look_up(table, ids, *rest)
    )
    for use in (model.loss, lambda clips: texts(model, clips)):
        seen.clear()
        use(clips[:1])
        assert seen[:4] == [START, SWAHILI, TRANSCRIBE, NO_TIMESTAMPS] and seen.count(START) == 1


def test_loss_and_gradients_equal_those_of_transformers_with_the_end_token_unmasked(whisper_tiny, clips):
    ours = Whisper(whisper_tiny, "sw", 30)
    theirs, processor, features = plain_transformers(whisper_tiny, clips[:2])
    processor.tokenizer.set_prefix_tokens(language="sw", task="transcribe")
    batch = processor.tokenizer([f" {clip.text}" for clip in clips[:2]], padding=True, return_tensors="pt")
    labels = batch.input_ids.masked_fill(batch.attention_mask == 0, -100)[:, 1:].clone()
    labels[:, :3] = -100
    assert (labels == END).sum() == 2
    expected = theirs(features, decoder_input_ids=batch.input_ids[:, :-1], labels=labels).loss
    loss = ours.loss(clips[:2]).mean
    assert loss.item() == pytest.approx(expected.item(), rel=1e-4)
    (loss + expected).backward()
    for name in ("model.encoder.conv1.weight", "model.decoder.embed_tokens.weight"):
        found, wanted = (model.get_parameter(name).grad for model in (ours.module, theirs))
        assert (found - wanted).norm() < 0.01 * wanted.norm()


def test_bf16_attention_gives_the_fp32_loss(whisper_tiny, clips):
    model = Whisper(whisper_tiny, "sw", "compact")
    with torch.autocast("cpu", torch.bfloat16):
        rounded = model.loss(clips).mean.item()
    assert rounded == pytest.approx(model.loss(clips).mean.item(), rel=0.03)


def test_a_tuned_model_stops_and_writes_what_the_suppress_list_bans(tuned, clips):
    assert transcribe(tuned, clips, accelerator_for("fp32")) == [(text, False) for text in TEXTS]


def test_transcripts_are_generated_without_the_reference(tuned, clips):
    assert texts(tuned, [clip._replace(text="hakuna") for clip in clips]) == TEXTS


def test_a_transcript_does_not_depend_on_its_batch(whisper_tiny, clips):
    model = Whisper(whisper_tiny, "sw", "compact")
    assert texts(model, clips) == [texts(model, [clip])[0] for clip in clips]


def test_a_saved_model_decodes_the_same_in_plain_transformers(tuned, clips, tmp_path):
    tuned.save(tmp_path)
    model, processor, features = plain_transformers(tmp_path, clips)
    generated = processor.batch_decode(model.generate(features), skip_special_tokens=True)
    assert [text.strip() for text in generated] == texts(Whisper(tmp_path, "sw", 30), clips)
    assert min(model.generation_config.suppress_tokens) > END


def test_a_model_that_loops_is_stopped_in_plain_transformers(whisper_tiny, clips, tmp_path):
    model, written = Whisper(whisper_tiny, "sw", "compact"), []
    descend(model, [clips[1]._replace(text="mtoto" + " na" * 200)], epochs=8, learning_rate=2e-4)
    for _ in range(2):
        model.save(tmp_path)
        plain, processor, features = plain_transformers(tmp_path, clips[1:2])
        written += processor.batch_decode(plain.generate(features, max_new_tokens=30), skip_special_tokens=True)
        model.forbid_loops(TEXTS)
    assert " na" * 20 in written[0] and " na" * 9 not in written[1]


def test_repetition_that_the_corpus_shows_is_not_forbidden():
    plain, refrain = list(range(40)), [*range(15), 99, *range(15)]
    assert length_never_repeated([plain] * 99 + [refrain]) == 8
    assert length_never_repeated([plain] * 9 + [refrain]) == 16


def test_a_loop_is_bounded_by_the_clip_and_flagged(small_whisper, clips):
    (found,) = transcribe(Whisper(small_whisper, "sw", "compact"), clips[1:2], accelerator_for("fp32"))
    assert found.looped and len(found.text) <= 30 * clips[1].duration + 30


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("mukak 1" + " 2" * 140, "mukak 1 2"),
        ("amwe" + " nta mu" * 12 + " ugira", "amwe nta mu ugira"),
        ("kwitabana " + "ba" * 100, "kwitabana ba"),
        ("no no no no no", "no no no no no"),
        ("hallelujah " * 4 + "1000000", "hallelujah " * 4 + "1000000"),
    ],
)
def test_a_loop_is_scored_once_and_ordinary_repetition_in_full(written, kept):
    assert without_loops(written) == kept


def test_labels_are_the_tokenizer_own_and_dropout_only_spells_them_differently(small_whisper):
    model = Whisper(small_whisper, "sw", "compact")
    for text in [*TEXTS, "Ẹ̀kọ́ 2024!", "মই অসমীয়া কওঁ।", "今日は晴れ", "These feasts were of two kinds."]:
        assert model.labels(text)[:-1] == model.tokenizer.encode(f" {text}", add_special_tokens=False)
        assert model.tokenizer.decode(model.labels(text, dropout=0.5)[:-1]) == f" {text}"
    assert len(model.labels(TEXTS[2], dropout=0.9)) > len(model.labels(TEXTS[2]))
    assert len(model.labels("the " * 442 + "the", dropout=0.9)) == 444


def test_the_bound_counts_characters_so_that_it_is_fair_to_every_script(small_whisper):
    model = Whisper(small_whisper, "sw", "compact")
    for text in ("ሰላም ዓለም", "মই কওঁ", "habari"):
        assert (
            sum(characters_in_token(model.tokenizer, model.end)[token] for token in model.labels(text)) == len(text) + 1
        )


def test_a_control_token_in_a_transcript_is_text(small_whisper):
    assert max(Whisper(small_whisper, "sw", "compact").labels("a <|endoftext|> <|en|> <|1.00|>")[:-1]) < END


def test_a_language_that_whisper_lacks_gets_the_stand_in():
    assert [token_for(code) for code in ("kin", "wbp", "hin", "jav", "yor")] == ["sw", "sw", "hi", "jw", "yo"]
    assert set(CODES_OF_TOKEN) == set(LANGUAGES)


def test_a_token_that_the_model_lacks_is_refused(small_whisper):
    with pytest.raises(XferError, match="no language token 'yue'"):
        Whisper(small_whisper, "yue", "short")


def test_the_window_is_the_clip_and_a_margin_in_whole_seconds():
    assert [window_seconds(seconds, "short") for seconds in (0.2, 4.6, 4.8, 29.5)] == [2, 6, 7, 30]
    assert [window_seconds(seconds, "compact") for seconds in (0.2, 4.7, 4.9, 29.9)] == [1, 5, 6, 30]
    assert window_seconds(0.2, 30) == whisper.WHISPER_SECONDS
    with pytest.raises(XferError, match="30 s at most"):
        window_seconds(30.5, "short")


@pytest.mark.parametrize(("samples", "seconds"), [(9_001, 3), (47_700, 3.02), (16_000, 30), (479_500, 30.02)])
def test_features_are_the_start_of_the_padded_ones(small_whisper, samples, seconds):
    model, noise = Whisper(small_whisper, "sw", "compact"), np.random.default_rng(0).normal(0, 0.3, samples)
    (padded,) = model.processor(noise, sampling_rate=16_000).input_features
    np.testing.assert_allclose(model.features(noise, seconds), padded.T[: round(100 * seconds)], atol=1e-4)


@given(st.lists(st.tuples(st.integers(1, 9), st.sampled_from([0, 2])), min_size=1, max_size=4))
def test_clips_that_are_convolved_together_do_not_hear_each_other(lengths):
    torch.manual_seed(0)
    encoder = SimpleNamespace(conv1=torch.nn.Conv1d(5, 6, 3, 1, 1), conv2=torch.nn.Conv1d(6, 6, 3, 2, 1))
    mels, frames = [torch.randn(2 * count + more, 5) for count, more in lengths], [count for count, _ in lengths]
    alone = [gelu(encoder.conv2(gelu(encoder.conv1(mel.T)))).T[:count] for mel, count in zip(mels, frames, strict=True)]
    torch.testing.assert_close(convolve(encoder, mels, frames), torch.cat(alone))


def test_the_compact_window_is_near_the_whole_one_and_the_short_is_not(whisper_tiny, clips):
    def chances(window):
        model, logits = Whisper(whisper_tiny, "sw", window), []
        model.module.proj_out.register_forward_hook(lambda *call: logits.append(call[-1]))
        with torch.no_grad():
            model.loss(clips)
        return logits[0].log_softmax(dim=1)

    whole = chances(30)
    compact, short = (
        torch.nn.functional.kl_div(chances(window), whole, reduction="batchmean", log_target=True)
        for window in ("compact", "short")
    )
    assert compact < 0.03 and short > 5 * compact


def test_shared_silence_stands_once_for_each_frame_that_a_clip_lacks(small_whisper):
    for shared in Whisper(small_whisper, "sw", "compact").silence():
        assert [round(float(shared.bias_after(frames).exp().sum())) for frames in (50, 350, 1500)] == [1500] * 3


def test_silence_that_is_found_under_autocast_costs_no_weight_its_gradient(small_whisper, clips):
    model = Whisper(small_whisper, "sw", "compact")
    with torch.autocast("cpu", torch.bfloat16):
        loss = model.loss(clips).mean
    loss.backward()
    assert all(weight.grad is not None for weight in model.module.parameters() if weight.requires_grad)


def test_no_gradient_is_summed_in_the_order_that_threads_arrive(small_whisper, clips):
    """Two runs would show that race only now and then, so this looks for the operation that has it."""
    loss = Whisper(small_whisper, "sw", "compact").loss(clips).mean
    with torch.autograd.profiler.profile() as profile:
        loss.backward()
    operations = {event.name for event in profile.function_events}
    assert "aten::embedding_backward" in operations and "aten::_index_put_impl_" not in operations
