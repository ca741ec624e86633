"""bitsandbytes, imported without the program that it would download. Import this before peft, which imports it too.

On some processors it fetches and runs a 4-bit kernel from the Hugging Face hub, if `kernels` can be imported.
"""

import logging
import sys

_kernels = sys.modules.pop("kernels", None)
sys.modules["kernels"] = None  # type: ignore[assignment]
logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
try:
    from bitsandbytes.optim import AdamW8bit
finally:
    del sys.modules["kernels"]
    sys.modules.update({"kernels": _kernels} if _kernels else {})

__all__ = ["AdamW8bit"]
