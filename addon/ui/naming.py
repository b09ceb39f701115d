"""A prompt from a material's name."""

import re

# What programs and studios put in a name, and which says nothing of the surface.
FILLERS = {
    *("mi", "mat", "mtl", "material", "materials", "shader", "surface", "sg", "pbr"),
    *("default", "new", "untitled", "unnamed", "none", "copy", "standard", "principled", "bsdf"),
    *("lambert", "blinn", "phong", "initial", "shading", "group", "ai", "scene", "root"),
}


def prompt_from(name: str) -> str:
    """`M_OldBrick.001` gives `old brick`, and `Material.002` nothing."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    words = re.findall(r"[^\W\d_]+", spaced.lower())
    return " ".join(word for word in words if word not in FILLERS and len(word) > 1)
