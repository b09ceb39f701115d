"""Swaps the layers of a diffusers network for ones that wrap and run faster."""

from diffusers.models.attention_processor import Attention
from diffusers.models.downsampling import Downsample2D
from diffusers.models.resnet import ResnetBlock2D
from diffusers.models.transformers.transformer_2d import Transformer2DModel
from diffusers.models.upsampling import Upsample2D
from torch import nn

from matsmith.engine.layers.attention import MapAttention, Transformer
from matsmith.engine.layers.convolution import Conv, Downsample, Norm, Resnet, Upsample


def tune(network: nn.Module) -> None:
    """For inference, on a network that is already on its device and in its precision.

    A block of a kind that is not known here keeps its own code, and its convolutions still wrap.
    """
    for name in [name for name, _ in network.named_children()]:
        # One at a time, so that each old layer is freed before the next is copied.
        layer = getattr(network, name)
        if (tuned := _tuned(layer)) is None:
            tune(layer)
        else:
            setattr(network, name, tuned)


def _tuned(layer: nn.Module) -> nn.Module | None:
    match layer:
        case ResnetBlock2D() if Resnet.fits(layer):
            return Resnet(layer)
        case Transformer2DModel() if Transformer.fits(layer):
            return Transformer(layer)
        case Attention() if MapAttention.fits(layer):
            return MapAttention(layer)
        case nn.GroupNorm():
            return Norm(layer)
        case Upsample2D(use_conv=True):
            return Upsample(layer)
        case Downsample2D(use_conv=True):
            return Downsample(layer)
        case nn.Conv2d(kernel_size=(3, 3)):
            return Conv(layer)
    return None
