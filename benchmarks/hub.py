"""The benchmark's ready-made ONNX files from the Hugging Face hub, and inputs for them."""

from __future__ import annotations

from typing import Callable, NamedTuple

import numpy as np


class HubModel(NamedTuple):
    repository: str
    file: str
    draw: Callable[..., dict[str, np.ndarray]]
    sizes: tuple[tuple[int, int], ...]  # batch and length, first and second

    def feeds(self) -> list[dict[str, np.ndarray]]:
        random = np.random.default_rng(0)
        return [self.draw(random, size) for size in self.sizes]


def _sentences(random: np.random.Generator, shape: tuple[int, int]) -> dict[str, np.ndarray]:
    mask = np.ones(shape, np.int64)
    mask[0, -3:] = 0
    return {
        "input_ids": random.integers(1000, 30000, shape),
        "attention_mask": mask,
        "token_type_ids": random.integers(0, 2, shape),
    }


def _phonemes(random: np.random.Generator, shape: tuple[int, int]) -> dict[str, np.ndarray]:
    return {
        "input": random.integers(1, 100, shape),
        "input_lengths": shape[1] - np.arange(shape[0], dtype=np.int64),
        # Noise, length and duration noise. Without noise the voice is the same on every run.
        "scales": np.array([0, 1, 0], np.float32),
    }


HUB_MODELS = {
    "minilm-dynamic-hub": HubModel(
        "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", _sentences, ((2, 16), (3, 23))
    ),
    "piper-dynamic-hub": HubModel(
        "rhasspy/piper-voices",
        "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
        _phonemes,
        ((1, 20), (2, 13)),
    ),
}
