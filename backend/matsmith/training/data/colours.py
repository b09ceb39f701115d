"""Colour words, and repainting a set so that the networks learn colour apart from pattern."""

import re

import cv2
import numpy as np

from matsmith.maps.surface import Map

# Albedos as materials have them: duller than the screen colours of the same names.
PALETTE = {
    "red": "a5302a", "crimson": "961e2d", "scarlet": "be2d23", "burgundy": "64202c",
    "maroon": "642323", "orange": "d7782d", "yellow": "dcbe3c", "golden": "c8a04b",
    "ochre": "be9146", "lime": "96be3c", "green": "4b7d3c", "emerald": "28825a",
    "olive": "6e7337", "mint": "a0d2b4", "teal": "327878", "turquoise": "3cafb4",
    "cyan": "46b4cd", "blue": "37599f", "navy": "1e2850", "purple": "69408c",
    "violet": "7d55a5", "lilac": "b4a0c8", "magenta": "b43c8c", "pink": "e196aa",
    "salmon": "dc8c73", "brown": "6e4b32", "tan": "b9966e", "khaki": "aa9b6e",
    "beige": "c8b496", "cream": "e6dabe", "ivory": "ebe6d2", "white": "e6e6e3",
    "grey": "808080", "gray": "808080", "charcoal": "3c3c3e", "black": "1e1e1f",
}  # fmt: skip
SHADES = {"dark": -0.35, "deep": -0.25, "light": 0.35, "pale": 0.45}


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def without_colours(text: str) -> str:
    return " ".join(word for word in words(text) if word not in PALETTE and word not in SHADES)


def to_lab(rgb: Map) -> Map:
    lab = cv2.cvtColor(rgb.reshape(1, -1, 3), cv2.COLOR_RGB2Lab)
    return np.asarray(lab, np.float32).reshape(rgb.shape)


def named(word: str) -> Map:
    """A palette colour in Lab."""
    return from_hex(PALETTE[word])


def from_hex(code: str) -> Map:
    return to_lab(np.frombuffer(bytes.fromhex(code), np.uint8).astype(np.float32) / 255)


def shade(lab: Map, amount: float) -> Map:
    """Move a Lab colour part of the way to black (negative) or to white (positive)."""
    end = np.array([100 if amount > 0 else 0, 0, 0], np.float32)
    return lab + (end - lab) * np.float32(abs(amount))


def repaint(rgb: Map, target: Map) -> Map:
    """Give an image the mean Lab colour `target`.

    Chroma is turned and scaled about grey before it is shifted, so that the mortar of a red wall
    stays grey when the bricks turn blue.
    """
    lab = to_lab(rgb)
    chroma = lab[..., 1] + 1j * lab[..., 2]
    old, new = complex(chroma.mean()), complex(target[1], target[2])
    if abs(old) > 6:
        chroma *= new / old * min(1, 1.5 * abs(old) / max(abs(new), 1e-3))
    chroma += new - chroma.mean()
    lightness = lab[..., 0] - lab[..., 0].mean() + target[0]
    painted = np.dstack([np.clip(lightness, 0, 100), chroma.real, chroma.imag]).astype(np.float32)
    return np.clip(cv2.cvtColor(painted, cv2.COLOR_Lab2RGB), 0, 1, dtype=np.float32)
