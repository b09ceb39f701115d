"""Which build of torch suits a machine's graphics card.

The driver's version alone does not tell: a GTX 10 takes the newest driver, and the build for that
driver has no kernels for it.
"""

import re
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from . import nvml

GB = 10**9
PYTHON = "3.14"
AMD, INTEL = 0x1002, 0x8086
# Intel's Arc cards and the Arc graphics of Core Ultra, by PCI device id.
ARC_IDS = re.compile("56[9abc].|e2..|7d[5d][15]|64[ab]0|b0[89ab].")
# AMD's targets that torch's ROCm build has kernels for, as the kernel driver numbers them.
ROCM_TARGETS = {90008, 90010, 90402, 100300, 110000, 110001, 110002, 110500, 110501, 120000, 120001}
LIST_ADAPTERS = "Get-CimInstance Win32_VideoController | % { $_.PNPDeviceID }"


@dataclass(frozen=True)
class Card:
    vendor: str
    name: str
    generation: float = 0
    """NVIDIA's compute capability, or AMD's target."""
    driver: int = 0


@dataclass(frozen=True)
class Build:
    backend: str | None
    """As uv's --torch-backend names it. `None` is the ordinary package."""
    download: int
    disk: int
    """Both are rough, and count all of the worker's packages."""
    advice: str = ""
    torch: str = ""
    """Its last version, if the pinned one is not built for it."""

    @property
    def needs_driver(self) -> bool:
        return self.backend not in (None, "cpu")

    @property
    def pythons(self) -> tuple[str, ...]:
        """The versions for which all of its packages have wheels."""
        return (PYTHON,) if self.torch else (PYTHON, "3.15")

    def pins(self, constraints: str) -> str:
        if not self.torch:
            return constraints
        return re.sub(r"(?m)^torch==\S+", f"torch=={self.torch}", constraints)


CPU = Build("cpu", GB // 2, 2 * GB)
CUDA_13, XPU = Build("cu132", 3 * GB, 7 * GB), Build("xpu", 3 * GB, 9 * GB)
# Later ones have no CUDA 12, and only a ROCm that uv cannot name.
CUDA_12 = Build("cu126", 4 * GB, 9 * GB, torch="2.14.1")
ROCM = Build("rocm7.2", 6 * GB, 17 * GB, torch="2.14.1")
APPLE = Build(None, GB // 3, 2 * GB)


def choose(platform: str, cards: list[Card]) -> Build:
    """For the best card that can be used. Otherwise the CPU's build, with the reason."""
    if platform == "darwin":
        return APPLE
    order = ("nvidia", "amd", "intel")
    ranked = sorted(cards, key=lambda card: (order.index(card.vendor), -card.generation))
    verdicts = [_build_for(platform, card) for card in ranked]
    advice = next((each for each in verdicts if isinstance(each, str)), "")
    fallback = replace(CPU, advice=advice)
    return next((each for each in verdicts if isinstance(each, Build)), fallback)


def _build_for(platform: str, card: Card) -> Build | str:
    if card.vendor == "intel":
        return XPU
    if card.vendor == "amd":
        if platform != "linux":
            return "Set Up has a build for AMD cards only on Linux."
        return ROCM if card.generation in ROCM_TARGETS else f"ROCm does not support {card.name}."
    if not card.driver:
        return "NVIDIA's driver does not answer. Restart or update it, then press Repair."
    if card.generation >= 7.5 and card.driver >= 580:
        return CUDA_13
    if 0 < card.generation < 5:
        return f"{card.name} is too old for PyTorch."
    needed = 580 if card.generation >= 10 else 528 if platform == "win32" else 525
    if card.driver < needed:
        return f"Update the driver of {card.name} to {needed} or later, then press Repair."
    return CUDA_12


def guess() -> Build:
    """Without running anything, for the sizes that are shown beforehand."""
    if nvml.has_driver():
        return CUDA_12
    return choose(sys.platform, _linux_cards())


def survey() -> list[Card]:
    cards = [Card("nvidia", *each) for each in nvml.cards()]
    if nvml.has_driver() and not cards:
        cards = [Card("nvidia", "the NVIDIA card")]
    if sys.platform == "win32":
        return cards + parse_adapters(_output(["powershell", "-NoProfile", "-c", LIST_ADAPTERS]))
    return cards + _linux_cards()


def parse_adapters(text: str) -> list[Card]:
    """Intel's and AMD's cards, from Windows' device ids."""
    cards = []
    for vendor, device in re.findall(r"ven_(\w{4})&dev_(\w{4})", text.lower()):
        if int(vendor, 16) == AMD:
            cards.append(Card("amd", "the AMD card"))
        elif int(vendor, 16) == INTEL and ARC_IDS.fullmatch(device):
            cards.append(Card("intel", "Intel Arc"))
    return cards


def _linux_cards() -> list[Card]:
    cards = []
    for node in Path("/sys/class/kfd/kfd/topology/nodes").glob("*/properties"):
        found = re.search(r"gfx_target_version ([1-9]\d*)", _text(node))
        cards += [Card("amd", "this AMD card", int(found[1]))] if found else []
    for device in Path("/sys/class/drm").glob("card?/device"):
        vendor, model = (_text(device / name).strip() for name in ("vendor", "device"))
        if vendor == hex(INTEL) and ARC_IDS.fullmatch(model[2:]):
            cards.append(Card("intel", "Intel Arc"))
    return cards


def _text(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:
        return ""


def _output(command: list[str]) -> str:
    try:
        return subprocess.check_output(command, text=True, errors="replace", timeout=20)
    except (OSError, subprocess.SubprocessError):
        return ""
