"""The build of torch for real cards and drivers, as their drivers and Windows list them."""

import ctypes
from types import SimpleNamespace

import pytest

NVIDIA = [
    ("NVIDIA GeForce RTX 5090, 580.65.06, 12.0", "cu132"),
    ("NVIDIA GeForce RTX 5060 Laptop GPU, 591.44, 12.0", "cu132"),
    ("NVIDIA GeForce RTX 5080, 572.16, 12.0", "to 580 or later"),
    ("NVIDIA B200, 570.124.06, 10.0", "to 580 or later"),
    ("NVIDIA H100 80GB HBM3, 535.183.01, 9.0", "cu126"),
    ("NVIDIA GeForce RTX 4090, 581.29, 8.9", "cu132"),
    ("NVIDIA GeForce RTX 4060, 552.22, 8.9", "cu126"),
    ("NVIDIA GeForce RTX 3060, 516.94, 8.6", "Update the driver"),
    ("NVIDIA GeForce RTX 2070 SUPER, 580.97, 7.5", "cu132"),
    ("NVIDIA GeForce GTX 1660 Ti, 566.36, 7.5", "cu126"),
    ("Tesla V100-SXM2-16GB, 580.65.06, 7.0", "cu126"),
    ("NVIDIA GeForce GTX 1080 Ti, 581.57, 6.1", "cu126"),
    ("NVIDIA GeForce GTX 1060 6GB, 560.94, 6.1", "cu126"),
    ("NVIDIA GeForce GTX 970, 580.88, 5.2", "cu126"),
    ("GeForce GTX 1050, 457.51, 6.1", "Update the driver"),
    ("NVIDIA GeForce GTX 780, 470.256.02, 3.5", "too old"),
    ("NVIDIA GeForce GTX 1070, 581.57, 6.1\nNVIDIA GeForce RTX 5070, 581.57, 12.0", "cu132"),
    ("", "does not answer"),
]
WINDOWS = [
    (r"PCI\VEN_8086&DEV_56A0&SUBSYS_10208086&REV_08", "xpu"),  # Arc A770
    (r"PCI\VEN_8086&DEV_E20B&SUBSYS_11008086&REV_00", "xpu"),  # Arc B580
    (r"PCI\VEN_8086&DEV_3E92&SUBSYS_86941043&REV_02", ""),  # UHD 630
    (r"PCI\VEN_1002&DEV_744C&SUBSYS_0E3B1002&REV_C8", "only on Linux"),  # RX 7900 XTX
]


@pytest.fixture
def survey(addon, monkeypatch):
    """Of a machine with no nvidia-smi, whose driver's library has these cards."""

    def answer(listing):
        cards = [line.split(", ") for line in listing.splitlines()]

        def put(*pairs):
            for place, value in pairs:
                getattr(place, "_obj", place).value = value
            return 0

        def capability(card, *places):
            return put(*zip(places, map(int, cards[card.value - 1][2].split(".")), strict=True))

        library = SimpleNamespace(
            nvmlInit_v2=lambda: 0 if cards else 18,
            nvmlShutdown=int,
            nvmlSystemGetDriverVersion=lambda text, _: put((text, cards[0][1].encode())),
            nvmlDeviceGetCount_v2=lambda count: put((count, len(cards))),
            nvmlDeviceGetHandleByIndex_v2=lambda number, card: put((card, number + 1)),
            nvmlDeviceGetName=lambda card, text, _: put((text, cards[card.value - 1][0].encode())),
            nvmlDeviceGetCudaComputeCapability=capability,
        )
        monkeypatch.setattr(ctypes, "CDLL", lambda _: library)
        monkeypatch.setattr(addon.runtime.nvml, "has_driver", lambda: True)
        return [card for card in addon.runtime.builds.survey() if card.vendor == "nvidia"]

    return answer


def check(build, expected):
    if expected in ("cu126", "cu132", "xpu", "rocm7.2"):
        assert (build.backend, build.advice) == (expected, "")
    else:
        assert build.backend == "cpu" and expected in build.advice
        assert bool(build.advice) == bool(expected)


@pytest.mark.parametrize("platform", ["win32", "linux"])
@pytest.mark.parametrize(("listing", "expected"), NVIDIA)
def test_nvidia(addon, survey, platform, listing, expected):
    builds = addon.runtime.builds
    check(builds.choose(platform, survey(listing)), expected)


@pytest.mark.parametrize(("listing", "expected"), WINDOWS)
def test_others_on_windows(addon, listing, expected):
    builds = addon.runtime.builds
    check(builds.choose("win32", builds.parse_adapters(listing)), expected)


def test_amd_on_linux_a_laptop_with_two_and_a_mac(addon, survey):
    builds = addon.runtime.builds
    for target, expected in ((110000, "rocm7.2"), (120001, "rocm7.2"), (80003, "not support")):
        check(builds.choose("linux", [builds.Card("amd", "Radeon", target)]), expected)
    both = builds.parse_adapters(WINDOWS[0][0]) + survey(NVIDIA[1][0])
    check(builds.choose("win32", both), "cu132")
    assert builds.choose("darwin", []).backend is None
