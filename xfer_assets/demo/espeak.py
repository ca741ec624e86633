"""Synthetic speech from the eSpeak NG library."""

import ctypes

import espeakng_loader
import numpy as np

from xfer_assets.errors import XferError

# From speak_lib.h.
_SYNCHRONOUS_OUTPUT, _BY_CHARACTER, _UTF8 = 2, 1, 1
_RATE, _PITCH = 1, 3
_Callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_short), ctypes.c_int, ctypes.c_void_p)


class Espeak:
    def __init__(self) -> None:
        self._library = ctypes.CDLL(espeakng_loader.get_library_path())
        data = espeakng_loader.get_data_path().encode()
        self.sample_rate: int = self._library.espeak_Initialize(_SYNCHRONOUS_OUTPUT, 0, data, 0)
        # It seeds the breath in some voices from the clock.
        self._library.espeak_ng_SetRandSeed(ctypes.c_long(1))
        self._chunks: list[bytes] = []
        # The library holds no reference to the callback.
        self._callback = _Callback(self._collect)
        self._library.espeak_SetSynthCallback(self._callback)

    def _collect(self, samples: ctypes.c_void_p, count: int, _events: int) -> int:
        self._chunks.append(ctypes.string_at(samples, 2 * count) if count > 0 else b"")
        return 0

    def speak(self, text: str, voice: str, words_per_minute: int, pitch: int) -> np.ndarray:
        if self._library.espeak_SetVoiceByName(voice.encode()):
            raise XferError(f"eSpeak NG has no voice '{voice}'.")
        self._library.espeak_SetParameter(_RATE, words_per_minute, 0)
        self._library.espeak_SetParameter(_PITCH, pitch, 0)
        self._chunks.clear()
        encoded = text.encode()
        self._library.espeak_Synth(encoded, ctypes.c_size_t(len(encoded) + 1), 0, _BY_CHARACTER, 0, _UTF8, None, None)
        return np.frombuffer(b"".join(self._chunks), dtype=np.int16)
