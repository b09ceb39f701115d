"""Whether a checkpoint has earned the circular decode, remembered between runs.

An autoencoder trained with zero padding can come to lean on its border, and then circular padding
blows out its contrast. So the two decodes are compared once for each set of weights.
"""

import contextlib
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

import platformdirs
from torch import Tensor

from matsmith.engine.decoding import Decoder

AGREEMENT_DB = 40.0


def decodes_agree(decoder: Decoder, latents: Tensor) -> bool:
    circular, margin = (decoder.decode(latents, circular=way).clamp(0, 1) for way in (True, False))
    error = (circular - margin).square().mean()
    if not error.isfinite():
        raise FloatingPointError
    return bool(-10 * error.log10() >= AGREEMENT_DB)


def remembered(key: str, judge: Callable[[], bool]) -> bool:
    cache = Path(os.environ.get("MATSMITH_CACHE") or platformdirs.user_cache_dir("matsmith"))
    stem = cache / "decode" / hashlib.sha256(key.encode()).hexdigest()[:32]
    files = {True: stem.with_suffix(".circular"), False: stem.with_suffix(".margin")}
    for verdict, file in files.items():
        if file.exists():
            return verdict
    verdict = judge()
    with contextlib.suppress(OSError):  # A read-only cache costs only the comparison again.
        stem.parent.mkdir(parents=True, exist_ok=True)
        files[verdict].touch()
    return verdict
