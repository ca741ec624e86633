import json
import shutil
import subprocess
import sys

TRIES_EVERY_WAY = """
import sys, kernels
kernels.get_kernel = lambda name, **_: sys.exit(f"asked for {name}")
import xfer_assets.asr.lora, bitsandbytes.backends.cpu.ops
from transformers import AutoModel
assert not AutoModel.from_pretrained(sys.argv[1]).use_kernels
try:
    AutoModel.from_pretrained(sys.argv[2])
except (ImportError, ValueError) as refusal:
    print(refusal)
"""


def test_by_default_or_for_a_configuration_that_names_one_or_for_bitsandbytes(small_whisper, tmp_path):
    config = shutil.copytree(small_whisper, tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"attn_implementation": "kernels-community/made-up"}))
    said = subprocess.check_output([sys.executable, "-c", TRIES_EVERY_WAY, small_whisper, config.parent], text=True)
    assert "kernel" in said
