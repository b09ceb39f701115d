"""How much grain a draft gets."""

from torch import Tensor

# Of a power law for each channel, in the draft's contrast, the swatch's, and the swatch's grain.
# One scan is a poor guide to another of its kind, so the average of all swatches has a say too.
# Hue and metal only follow the draft, which then gets no specks where it has none of its own.
BRIGHTNESS, RELIEF, FOLLOWING = (0.6, -0.35, 0.6), (0.55, -0.25, 0.65), (1.0, -1.0, 1.0)
POWERS = (BRIGHTNESS, FOLLOWING, FOLLOWING, RELIEF, RELIEF, RELIEF, BRIGHTNESS, FOLLOWING)
MAX_GAINS = (1.5, 0.4, 0.4, 2.5, 2.5, 1.0, 0.7, 1.0)
FLOOR = 1e-4


def grain_amount(contrast: Tensor, scales: Tensor, swatch: int) -> Tensor:
    """The RMS for each channel. `scales` is swatches x (contrast, grain) x channels."""
    logs = (scales + FLOOR).log()
    usual_contrast, usual_grain = logs.mean(dim=0)
    own, theirs, grain = contrast.new_tensor(POWERS).T
    amount = (
        usual_grain
        + own * (contrast.log() - usual_contrast)
        + theirs * (logs[swatch, 0] - usual_contrast)
        + grain * (logs[swatch, 1] - usual_grain)
    )
    return amount.exp().minimum(scales[swatch, 1] * contrast.new_tensor(MAX_GAINS))
