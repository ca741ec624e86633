"""SpeechBrain's ECAPA-TDNN language identifier, such as the one trained on VoxLingua107."""

import re
import sys
import threading
from pathlib import Path

import torch
import yaml
from hyperpyyaml import load_hyperpyyaml
from speechbrain.inference.classifiers import EncoderClassifier
from speechbrain.utils.importutils import LazyModule
from speechbrain.utils.parameter_transfer import Pretrainer

from xfer_assets.asr.checkpoints import SPEECHBRAIN_PARTS, SPEECHBRAIN_RECIPE
from xfer_assets.asr.recogniser import Clip
from xfer_assets.corpus import audio
from xfer_assets.errors import XferError
from xfer_assets.similarity.encoder import Encoded
from xfer_assets.text_files import read_text

# SpeechBrain plants stand-ins for optional modules, which raise when any library looks through `sys.modules`.
for _name in [name for name, module in sys.modules.items() if issubclass(type(module), LazyModule)]:
    del sys.modules[_name]

# A SpeechBrain recipe can call any Python function, so it may name only the parts of this architecture.
ALLOWED_TAGS = {
    "!name:torch.nn.LeakyReLU",
    "!name:torch.nn.ReLU",
    "!new:speechbrain.dataio.encoder.CategoricalEncoder",
    "!new:speechbrain.lobes.features.Fbank",
    "!new:speechbrain.lobes.models.ECAPA_TDNN.ECAPA_TDNN",
    "!new:speechbrain.lobes.models.Xvector.Classifier",
    "!new:speechbrain.processing.features.InputNormalization",
    "!new:speechbrain.utils.parameter_transfer.Pretrainer",
}
# A reference with a dot in it would fetch an attribute of a live object.
_PLAIN_REFERENCE = re.compile(r"<\w+>(/[\w.]+)?")


def _harmless_recipe(path: Path) -> str:
    text = read_text(path, max_megabytes=1)
    try:
        events = list(yaml.parse(text, Loader=yaml.SafeLoader))
    except yaml.YAMLError as error:
        raise XferError(f"{path} is not valid YAML: {error}") from error
    for event in events:
        tag, value = getattr(event, "tag", None), getattr(event, "value", "")
        if tag and tag not in ALLOWED_TAGS and not (tag == "!ref" and _PLAIN_REFERENCE.fullmatch(value)):
            raise XferError(f"{path} would run `{tag} {value}`, which is no part of an ECAPA language identifier.")
    return text


class EcapaEncoder:
    def __init__(self, folder: Path) -> None:
        recipe = load_hyperpyyaml(_harmless_recipe(folder / SPEECHBRAIN_RECIPE))
        # The recipe's own pretrainer would go back to the hub, even from a local folder.
        pretrainer = Pretrainer(
            loadables={part: recipe[part] for part in SPEECHBRAIN_PARTS},
            paths={part: str(folder / name) for part, name in SPEECHBRAIN_PARTS.items()},
        )
        pretrainer.collect_files()
        pretrainer.load_collected()
        self.module = EncoderClassifier(modules=recipe["modules"], hparams=recipe)
        # Labels read like "sw: Swahili".
        self.languages = [label.split(":")[0] for _, label in sorted(recipe["label_encoder"].ind2lab.items())]
        self._seen = seen = threading.local()
        model = self.module.mods.embedding_model
        for block in *model.blocks, model.mfa:
            block.register_forward_hook(lambda _block, _inputs, states: seen.layers.append(states[0].T))

    def encode(self, clip: Clip) -> Encoded:
        self._seen.layers, samples = [], torch.from_numpy(audio.load(clip.audio))
        with torch.autocast(self.module.device_type, enabled=False):
            embedding = self.module.encode_batch(samples[None])
            log_posterior = self.module.mods.classifier(embedding).flatten()
        return Encoded([*self._seen.layers, embedding[0]], log_posterior)
