"""Swaps the layers of a diffusers network for ones that wrap and run faster."""

from diffusers.models.attention_processor import Attention
from diffusers.models.downsampling import Downsample2D
from diffusers.models.resnet import ResnetBlock2D
from diffusers.models.transformers.transformer_2d import Transformer2DModel
from diffusers.models.upsampling import Upsample2D
from torch import nn

from matsmith.engine.layers.attention import MapAttention, Transformer
from matsmith.engine.layers.convolution import Conv, Downsample, Norm, Resnet, Upsample
from matsmith.engine.layers.kernels import Kernel


def tune(network: nn.Module, *, in_place: bool = True) -> None:
    """For inference, on a network that is in its precision and, if `in_place`, on its device.

    A block of a kind that is not known here keeps its own code, and its convolutions still wrap.
    """
    for name in [name for name, _ in network.named_children()]:
        # One at a time, so that each old layer is freed before the next is copied.
        layer = getattr(network, name)
        if (tuned := _tuned(layer)) is None:
            tune(layer, in_place=in_place)
            continue
        setattr(network, name, tuned)
        for kernel in tuned.modules():
            if in_place and isinstance(kernel, Kernel):
                kernel.pack()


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
