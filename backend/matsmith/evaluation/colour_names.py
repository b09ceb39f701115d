"""The everyday name of a material's mean colour."""

import cmath
import math

import cv2

from matsmith.maps.surface import Map


def colour_name(basecolor: Map) -> str:
    """One of twelve, by the lightness, chroma and hue of the mean in CIELAB."""
    mean = basecolor.mean(axis=(0, 1), keepdims=True)
    lightness, a, b = cv2.cvtColor(mean, cv2.COLOR_RGB2Lab).ravel().tolist()
    chroma, angle = cmath.polar(complex(a, b))
    hue = math.degrees(angle) % 360
    if chroma < 8:
        return "black" if lightness < 27 else "grey" if lightness < 72 else "white"
    if hue < 42 or hue >= 345:
        return "pink" if lightness > 58 else "brown" if chroma < 22 and 20 < hue < 42 else "red"
    if hue < 72 and chroma > 45 and lightness > 48:
        return "orange"
    if 72 <= hue < 103 and chroma > 38 and lightness > 55:
        return "yellow"
    if hue < 103:
        return "beige" if lightness > 59 else "brown"
    return "green" if hue < 200 else "blue" if hue < 295 else "purple"
