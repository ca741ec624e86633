"""wav2vec 2.0 and its multilingual descendants, XLSR-53 and XLS-R."""

from pathlib import Path

from transformers import Wav2Vec2FeatureExtractor, Wav2Vec2Model

from xfer_assets.asr.packing import PACKED_ATTENTION
from xfer_assets.asr.pretrained import load_pretrained
from xfer_assets.asr.recogniser import Clip
from xfer_assets.corpus import audio
from xfer_assets.similarity.encoder import Encoded


class Wav2Vec2Encoder:
    def __init__(self, folder: Path) -> None:
        self.module, _ = load_pretrained(
            Wav2Vec2Model, folder, ("masked_spec_embed",), attn_implementation=PACKED_ATTENTION
        )
        self._extractor = Wav2Vec2FeatureExtractor.from_pretrained(folder)
        self.languages: list[str] = []

    def encode(self, clip: Clip) -> Encoded:
        batch = self._extractor(audio.load(clip.audio), sampling_rate=audio.SAMPLE_RATE, return_tensors="pt")
        frames = [int(self.module._get_feat_extract_output_lengths(batch.input_values.shape[1], add_adapter=False))]
        output = self.module(batch.input_values.to(self.module.device), output_hidden_states=True, frames=frames)
        # In XLSR-53 and XLS-R the last of `hidden_states` comes before the closing layer norm.
        layers = output.extract_features, *output.hidden_states[1:-1], output.last_hidden_state
        return Encoded([states[0] for states in layers], None)
