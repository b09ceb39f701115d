"""How models are named, and what is known of the published one without asking the hub."""

import re

from matsmith.contract.recipe import DEFAULT_MODEL

PUBLISHED = "gvecchio/StableMaterials@4d452731535bd5c74261d6645623a573326f6f36"
PUBLISHED_LICENCE = "OpenRAIL"
PUBLISHED_DRAFT_BYTES = 4_270_000_000
DRAFT_PARTS = ("scheduler", "tokenizer", "text_encoder", "vae", "unet_lcm")


def hub_id(name: str) -> tuple[str, str] | None:
    """The repository and the revision that a name stands for, if it is not a local folder's."""
    pattern = r"(\w[\w.-]*/\w[\w.-]*)(?:@(\w[\w.-]*))?"
    match = re.fullmatch(pattern, PUBLISHED if name == DEFAULT_MODEL else name, re.ASCII)
    return match and (match[1], match[2] or "main")
