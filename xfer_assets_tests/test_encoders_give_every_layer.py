import shutil

import numpy as np
import pytest
import torch
from hyperpyyaml import load_hyperpyyaml
from transformers import (
    Wav2Vec2Config,
    Wav2Vec2FeatureExtractor,
    Wav2Vec2ForPreTraining,
    WhisperForConditionalGeneration,
    WhisperProcessor,
)

from xfer_assets.asr.checkpoints import fetch_model
from xfer_assets.asr.lanes import Lane, in_lane
from xfer_assets.asr.recogniser import Clip
from xfer_assets.corpus import audio
from xfer_assets.errors import XferError
from xfer_assets.similarity.clip_features import ClipFeatures
from xfer_assets.similarity.ecapa_encoder import EncoderClassifier
from xfer_assets.similarity.encoder import load_encoder
from xfer_assets.similarity.sentence_encoder import SentenceEncoder
from xfer_assets_tests.making import write_noise

# The published VoxLingua107 model's architecture and file layout, at a small size.
ECAPA_RECIPE = """
pretrained_path: speechbrain/lang-id-voxlingua107-ecapa
n_mels: 12
compute_features: !new:speechbrain.lobes.features.Fbank {n_mels: !ref <n_mels>}
mean_var_norm: !new:speechbrain.processing.features.InputNormalization {norm_type: sentence, std_norm: False}
embedding_model: !new:speechbrain.lobes.models.ECAPA_TDNN.ECAPA_TDNN
    {input_size: !ref <n_mels>, channels: [16, 16, 16, 16, 48], attention_channels: 4, lin_neurons: 8}
classifier: !new:speechbrain.lobes.models.Xvector.Classifier
    input_shape: [null, null, 8]
    activation: !name:torch.nn.LeakyReLU
    lin_neurons: 8
    out_neurons: 3
label_encoder: !new:speechbrain.dataio.encoder.CategoricalEncoder
modules:
    compute_features: !ref <compute_features>
    mean_var_norm: !ref <mean_var_norm>
    embedding_model: !ref <embedding_model>
    classifier: !ref <classifier>
pretrainer: !new:speechbrain.utils.parameter_transfer.Pretrainer
    loadables:
        embedding_model: !ref <embedding_model>
        classifier: !ref <classifier>
        label_encoder: !ref <label_encoder>
    paths:
        embedding_model: !ref <pretrained_path>/embedding_model.ckpt
        classifier: !ref <pretrained_path>/classifier.ckpt
        label_encoder: !ref <pretrained_path>/label_encoder.txt
"""


def make_ecapa(folder):
    folder.mkdir()
    (folder / "hyperparams.yaml").write_text(ECAPA_RECIPE)
    parts = load_hyperpyyaml(ECAPA_RECIPE)
    for name in ("embedding_model", "classifier"):
        torch.save(parts[name].state_dict(), folder / f"{name}.ckpt")
    parts["label_encoder"].update_from_iterable(["jw: Javanese", "iw: Hebrew", "sw: Swahili"])
    parts["label_encoder"].save(folder / "label_encoder.txt")
    return folder


@pytest.fixture
def clips(tmp_path):
    for seconds in (1, 2, 3):
        write_noise(tmp_path / f"clip{seconds}.wav", seconds)
    return [Clip(tmp_path / f"clip{seconds}.wav", seconds, "") for seconds in (1, 2, 3)]


@torch.no_grad()
def encode(folder, clip):
    encoder = load_encoder(fetch_model(str(folder)))
    encoder.module.eval()
    return encoder, *encoder.encode(clip)


@pytest.mark.parametrize(("seconds", "tolerance"), [(2, 1e-3), (29.94, 1e-2), (30, 1e-2)])
@torch.no_grad()
def test_whisper_layers_and_language_posterior_are_those_of_transformers(whisper_tiny, seconds, tolerance, tmp_path):
    """A whole window includes the few very large frames, whose rounding is larger too."""
    write_noise(path := tmp_path / "same" / "noise" / "clip.wav", seconds)
    (encoder, layers, log_posterior), frames = encode(whisper_tiny, Clip(path, seconds, "")), round(50 * seconds)
    processor = WhisperProcessor.from_pretrained(whisper_tiny)
    features = processor(audio.load(path), sampling_rate=16_000, return_tensors="pt").input_features
    model = WhisperForConditionalGeneration.from_pretrained(whisper_tiny)
    output = model(features, decoder_input_ids=torch.tensor([[50258]]), output_hidden_states=True)
    expected = [states[0, :frames] for states in output.encoder_hidden_states]
    expected[0] = expected[0] - model.model.encoder.embed_positions.weight[:frames]
    torch.testing.assert_close(layers, expected, atol=tolerance, rtol=1e-3)
    ids = processor.tokenizer.convert_tokens_to_ids([f"<|{code}|>" for code in encoder.languages])
    torch.testing.assert_close(log_posterior, output.logits[0, 0, ids].log_softmax(0), atol=1e-3, rtol=0)


def test_xlsr_has_the_convolutional_output_and_24_layers(tmp_path, clips):
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 16, "conv_dim": [8] * 7}
    config = Wav2Vec2Config(num_hidden_layers=24, do_stable_layer_norm=True, feat_extract_norm="layer", **sizes)
    model = Wav2Vec2ForPreTraining(config).eval()
    # As XLSR-53 is published: with its pre-training head, and without safetensors.
    config.save_pretrained(tmp_path / "xlsr")
    torch.save(model.state_dict(), tmp_path / "xlsr" / "pytorch_model.bin")
    Wav2Vec2FeatureExtractor(do_normalize=False).save_pretrained(tmp_path / "xlsr")
    _, layers, log_posterior = encode(tmp_path / "xlsr", clips[0])
    assert [tuple(states.shape) for states in layers] == [(49, 8)] + [(49, 16)] * 24 and log_posterior is None
    expected = model.wav2vec2(torch.from_numpy(audio.load(clips[0].audio))[None])
    torch.testing.assert_close([layers[0], layers[24]], [expected.extract_features[0], expected.last_hidden_state[0]])


def test_ecapa_gives_what_speechbrain_itself_does(tmp_path, clips):
    folder = make_ecapa(tmp_path / "ecapa")
    encoder, layers, log_posterior = encode(folder, clips[0])
    reference = EncoderClassifier.from_hparams(str(folder), overrides={"pretrained_path": str(folder)})
    samples = torch.from_numpy(audio.load(clips[0].audio))[None]
    assert encoder.languages == ["jw", "iw", "sw"] and [states.shape[1] for states in layers] == [16] * 4 + [48, 8]
    torch.testing.assert_close(layers[-1], reference.encode_batch(samples)[0])
    torch.testing.assert_close(log_posterior, reference.classify_batch(samples)[0][0])


@pytest.mark.parametrize(
    "line", ["x: !apply:os.mkdir [{}]", "x: !new:pathlib.Path [{}]", "x: !ref <classifier.forward>"]
)
def test_a_speechbrain_recipe_cannot_run_code(tmp_path, clips, line):
    folder = make_ecapa(tmp_path / "ecapa")
    (folder / "hyperparams.yaml").write_text(ECAPA_RECIPE + line.format(tmp_path / "made"))
    with pytest.raises(XferError, match="would run"):
        encode(folder, clips[0])
    assert not (tmp_path / "made").exists()


def test_only_new_clips_are_encoded_and_company_does_not_change_them(small_whisper, tmp_path, clips):
    alone, together = (ClipFeatures(small_whisper, tmp_path / name) for name in ("alone", "together"))
    assert [alone.ensure(clips[:1], 1), together.ensure(clips[::-1], 3), alone.ensure(clips, 1)] == [1, 3, 2]
    np.testing.assert_equal(alone.vectors(clips[0]), together.vectors(clips[0]))
    assert alone.frames(clips[0]).shape == (50, 16)
    shutil.rmtree(tmp_path / "alone")
    assert alone.ensure(clips, 0) == 3


@pytest.mark.parametrize("family", ["whisper", "wav2vec2", "ecapa"])
def test_clips_encoded_side_by_side_get_the_features_that_they_get_in_turn(family, small, tmp_path, monkeypatch):
    clips = [Clip(tmp_path / f"{at}.wav", 1 + at / 4, "") for at in range(8)]
    for clip in clips:
        write_noise(clip.audio, clip.duration)
    model = small.get(family) or make_ecapa(tmp_path / "ecapa")
    in_turn, at_once = (ClipFeatures(model, tmp_path / name) for name in ("in turn", "at once"))
    in_turn.ensure(clips, 0)
    # The model is still loaded on one thread, since wav2vec 2.0's weight norm is rounded otherwise on three.
    monkeypatch.setattr("xfer_assets.asr.lanes.cores_to_share", lambda: 3)
    with in_lane(Lane(0, 1, threads=1)):
        at_once.ensure(clips, 0)
        assert torch.get_num_threads() == 3
    np.testing.assert_equal(list(map(at_once.vectors, clips)), list(map(in_turn.vectors, clips)))


def test_a_sentence_embedding_does_not_depend_on_its_batch():
    encoder = SentenceEncoder(fetch_model("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"))
    sentences = ["The cow is drinking water by the river.", "Ja.", "Die Kuh trinkt am Fluss Wasser."]
    together = encoder.embed(sentences)
    np.testing.assert_allclose(together, np.concatenate([encoder.embed([each]) for each in sentences]), atol=1e-4)
    assert np.linalg.norm(together[0] - together[2]) < 0.5 * np.linalg.norm(together[0] - together[1])
