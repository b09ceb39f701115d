import os
from pathlib import Path

from benchmarks import gltf
from tests.support.shared import unavailable


def validated(file):
    """The Khronos validator's findings."""
    if not (validator := os.environ.get("MATSMITH_GLTF_VALIDATOR")):
        unavailable("needs the Khronos validator, which build.py test installs")
    return gltf.validate(file, Path(validator))
