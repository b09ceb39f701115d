"""Swaps the layers of a diffusers network for ones that wrap and run faster."""

from collections.abc import Iterator

from diffusers import UNet2DConditionModel
from diffusers.models.attention_processor import Attention
from diffusers.models.downsampling import Downsample2D
from diffusers.models.resnet import ResnetBlock2D
from diffusers.models.transformers.transformer_2d import Transformer2DModel
from diffusers.models.upsampling import Upsample2D
from torch import nn

from matsmith.engine.layers import winograd_bf16
from matsmith.engine.layers.attention import MapAttention, Transformer
from matsmith.engine.layers.convolution import Conv, Downsample, Norm, Resnet, Upsample
from matsmith.engine.layers.kernels import Convolution, Kernel


def tune(network: nn.Module, *, in_place: bool = True) -> None:
    """For inference, on a network that is in its precision and, if `in_place`, on its device.

    A block of a kind that is not known here keeps its own code, and its convolutions still wrap.
    """
    coarsest: list[nn.Module] = []
    if isinstance(network, UNet2DConditionModel):
        # Half of its weights meet only 8 x 8 cells, too few tiles to be worth larger weights.
        coarsest = [network.down_blocks[-1], network.up_blocks[0]]
        coarsest += [network.mid_block] if network.mid_block else []
    for tuned in _swapped(network):
        if in_place:
            _pack(tuned, in_tiles=not any(tuned in block.modules() for block in coarsest))


def _swapped(parent: nn.Module) -> Iterator[nn.Module]:
    """One at a time, so that each old layer is freed before the next is copied."""
    for name in [name for name, _ in parent.named_children()]:
        if (tuned := _tuned(getattr(parent, name))) is None:
            yield from _swapped(getattr(parent, name))
        else:
            setattr(parent, name, tuned)
            yield tuned


def _pack(tuned: nn.Module, *, in_tiles: bool) -> None:
    for conv in [layer for layer in tuned.modules() if in_tiles and isinstance(layer, Conv)]:
        if isinstance(conv.kernel, Convolution) and winograd_bf16.pays(conv.kernel):
            conv.kernel = winograd_bf16.Winograd(conv.kernel)
    for kernel in tuned.modules():
        if isinstance(kernel, Kernel):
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
