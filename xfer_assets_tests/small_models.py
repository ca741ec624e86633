"""The real classes of each model family, around a few random weights."""

import json

import torch
import transformers as hf
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, models

ENCODER = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 64,
    "conv_dim": [32] * 3,
    "conv_kernel": [40, 8, 4],
    "conv_stride": [20, 4, 4],
    "num_conv_pos_embeddings": 4,
    "num_conv_pos_embedding_groups": 2,
    "layerdrop": 0.02,
}


def whisper(folder, tiny, layers=1, **changes):
    sizes = {"layers": layers, "attention_heads": 2, "ffn_dim": 32}
    sizes = {f"{part}_{name}": size for part in ("encoder", "decoder") for name, size in sizes.items()}
    torch.manual_seed(0)
    model = hf.WhisperForConditionalGeneration(hf.WhisperConfig.from_pretrained(tiny, d_model=16, **sizes | changes))
    model.generation_config = hf.GenerationConfig.from_pretrained(tiny)
    model.save_pretrained(folder)
    hf.WhisperProcessor.from_pretrained(tiny).save_pretrained(folder)
    return folder


def whisper_v3(folder, tiny):
    """128 mel bins, and a Cantonese token that moves every later token up by one."""
    whisper(folder, tiny, num_mel_bins=128, vocab_size=51866, encoder_layers=4)
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    translate = next(token for token in tokenizer["added_tokens"] if token["content"] == "<|translate|>").copy()
    for token in tokenizer["added_tokens"]:
        token["id"] += token["id"] >= translate["id"]
    tokenizer["added_tokens"] = sorted(
        [*tokenizer["added_tokens"], translate | {"content": "<|yue|>"}], key=lambda token: token["id"]
    )
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    hf.WhisperProcessor(
        hf.WhisperFeatureExtractor(feature_size=128), hf.AutoTokenizer.from_pretrained(folder)
    ).save_pretrained(folder)
    generation = hf.GenerationConfig.from_pretrained(folder)
    generation.lang_to_id["<|yue|>"] = translate["id"]
    generation.task_to_id = {task: index + 1 for task, index in generation.task_to_id.items()}
    generation.no_timestamps_token_id += 1
    generation.save_pretrained(folder)
    return folder


def english_wav2vec2(folder):
    """Like wav2vec2-base-960h: group norm, a head that spells in capitals, and no vector for masked frames."""
    symbols = ["<pad>", "<s>", "</s>", "<unk>", "|", *"ETAOIKMU"]
    torch.manual_seed(0)
    hf.Wav2Vec2ForCTC(hf.Wav2Vec2Config(**ENCODER, vocab_size=len(symbols), mask_time_length=1)).save_pretrained(folder)
    weights = load_file(folder / "model.safetensors")
    del weights["wav2vec2.masked_spec_embed"]
    save_file(
        {name: weight.clone() for name, weight in weights.items()}, folder / "model.safetensors", {"format": "pt"}
    )
    (folder / "vocab.json").write_text(json.dumps({symbol: row for row, symbol in enumerate(symbols)}))
    hf.Wav2Vec2Processor(hf.Wav2Vec2FeatureExtractor(), hf.Wav2Vec2CTCTokenizer(folder / "vocab.json")).save_pretrained(
        folder
    )
    return folder


def xls_r(folder):
    """Pre-trained only, so without a head or a tokenizer, and published as a PyTorch file."""
    config = hf.Wav2Vec2Config(
        **ENCODER, feat_extract_norm="layer", do_stable_layer_norm=True, conv_bias=True, mask_time_length=1
    )
    torch.manual_seed(0)
    config.save_pretrained(folder)
    torch.save(hf.Wav2Vec2ForPreTraining(config).state_dict(), folder / "pytorch_model.bin")
    hf.Wav2Vec2FeatureExtractor(return_attention_mask=True).save_pretrained(folder)
    return folder


def omniasr(folder):
    """Its blank is 0, and its padding token is 1."""
    symbols = ["<s>", "<pad>", "</s>", "<unk>", " ", *"aeikmtuŋɛ"]
    torch.manual_seed(0)
    hf.OmniASRForCTC(hf.OmniASRCTCConfig(audio_config=ENCODER, vocab_size=len(symbols))).save_pretrained(folder)
    characters = Tokenizer(models.BPE({symbol: row for row, symbol in enumerate(symbols)}, [], unk_token="<unk>"))
    special = dict(zip(("bos_token", "pad_token", "eos_token", "unk_token"), symbols, strict=False))
    tokenizer = hf.ParakeetTokenizer(tokenizer_object=characters, **special)
    hf.OmniASRCTCProcessor(hf.OmniASRFeatureExtractor(), tokenizer).save_pretrained(folder)
    return folder
