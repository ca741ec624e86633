"""Where the contenders compute. It imports little, because the stock script's start-up is timed."""

import os

import torch

# The usual check would leave forked processes unable to use the GPU.
os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
