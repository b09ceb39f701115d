"""Convolutional layers that wrap, in place of diffusers' own. Each computes the same function."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from matsmith.engine.layers import kernels, mode
from matsmith.engine.layers.padding import bands, bordered_like, fill_border, is_large, pad
from matsmith.engine.layers.winograd_bf16 import Winograd
from matsmith.engine.reporting import check_cancelled


def empty_map(like: Tensor, channels: int, scale: int, dtype: torch.dtype) -> Tensor:
    batch, _, rows, columns = like.shape
    empty = like.new_empty(batch, scale * rows, scale * columns, channels, dtype=dtype)
    return empty.permute(0, 3, 1, 2)


class Norm(nn.Module):
    """A group norm whose statistics can be fixed. It is then an affine map on each channel."""

    def __init__(self, plain: nn.GroupNorm) -> None:
        super().__init__()
        self.plain = plain

    def forward(self, x: Tensor) -> Tensor:
        if region := mode.current().region:
            return region.normalise(x, self.plain)
        return self.plain.forward(x) if mode.current().statistics is None else self.fixed_on(x)(x)

    def fixed_on(self, x: Tensor) -> Callable[[Tensor], Tensor]:
        """The norm of one map, as a function that any part of it can go through."""
        norm, kept = self.plain, mode.current().statistics
        if kept and self in kept:
            mean, variance = kept[self]
        else:
            # fp32 running statistics make it answer in fp32.
            unused = x.new_zeros(2, x.shape[1], dtype=torch.float32)
            moments = (
                torch.batch_norm_update_stats(x, unused[0], unused[1], 0)
                if x.is_cpu
                else torch.var_mean(x.float(), dim=(0, 2, 3), correction=0)[::-1]
            )
            means, variances = (moment.view(norm.num_groups, -1) for moment in moments)
            pooled = means.mean(dim=1), variances.mean(dim=1) + means.var(dim=1, correction=0)
            mean, variance = (each.repeat_interleave(means.shape[1]) for each in pooled)
        if kept is not None:
            kept[self] = mean, variance
        weight, bias = norm.weight.float(), norm.bias.float()

        def normalise(part: Tensor) -> Tensor:
            # An Apple GPU may cast the statistics to the input's type, where a variance overflows.
            given = part.float() if part.is_mps else part
            normed = nn.functional.batch_norm(given, mean, variance, weight, bias, eps=norm.eps)
            return normed.to(part.dtype)

        return normalise


class Conv(nn.Module):
    """A 3 x 3 convolution."""

    def __init__(self, plain: Any) -> None:
        super().__init__()
        self.kernel: kernels.Convolution | Winograd
        self.kernel = kernels.Convolution(plain.weight, plain.bias, plain.stride[0])
        # The encoder's stride-2 layers pad right and below only.
        self.first = 1 - plain.padding[0]

    def forward(self, x: Tensor) -> Tensor:
        return self._convolve(pad(x, wrap=mode.current().wrap))

    def after_silu(self, x: Tensor) -> Tensor:
        """`self(silu(x))`, with the activation written straight into the padded buffer."""
        buffer, inside = bordered_like(x)
        torch.ops.aten.silu.out(x, out=inside)
        return self._convolve(fill_border(buffer, wrap=mode.current().wrap))

    def after_norm(self, x: Tensor, norm: Norm, onto: Tensor | None = None) -> Tensor:
        """`self(silu(norm(x)))` in the weights' precision, added to `onto` in place if given."""
        dtype = self.kernel.dtype
        if not is_large(x) or mode.current().region:
            result = self.after_silu(norm(x.to(dtype)))
            return result if onto is None else result.add_(onto)
        normalise = norm.fixed_on(x)

        def write(source: Tensor, place: Tensor) -> None:
            torch.ops.aten.silu.out(normalise(source.to(dtype)), out=place)

        out = empty_map(x, self.kernel.outputs, 1, dtype) if onto is None else onto
        for rows, band in bands(x, write, dtype, wrap=mode.current().wrap):
            place = out[:, :, rows]
            (place.copy_ if onto is None else place.add_)(self._convolve(band))
        return out

    def _convolve(self, padded: Tensor) -> Tensor:
        check_cancelled()
        return self.kernel.forward(padded[:, :, self.first :, self.first :])


class Downsample(nn.Module):
    def __init__(self, plain: Any) -> None:
        super().__init__()
        self.conv = Conv(plain.conv)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv.forward(x)


class Upsample(nn.Module):
    """Nearest upsampling and a 3 x 3 convolution, as four 2 x 2 convolutions at the low resolution.

    Two of the three taps along an axis always read the same source pixel, so their weights add.
    """

    def __init__(self, plain: Any) -> None:
        super().__init__()
        weight = plain.conv.weight
        phases = [
            _merge_taps(_merge_taps(weight.float(), 2, row), 3, column).to(weight.dtype)
            for row in (0, 1)
            for column in (0, 1)
        ]
        self.kernel = kernels.Convolution(torch.cat(phases), plain.conv.bias.repeat(4))

    def forward(self, x: Tensor, *_: object) -> Tensor:
        result, wrap = empty_map(x, self.kernel.outputs // 4, 2, x.dtype), mode.current().wrap
        pieces = (
            bands(x, lambda source, place: place.copy_(source), x.dtype, wrap=wrap)
            if is_large(result)
            else [(slice(0, x.shape[2]), pad(x, wrap=wrap))]
        )
        for rows, piece in pieces:
            check_cancelled()
            place, count = result[:, :, 2 * rows.start : 2 * rows.stop], rows.stop - rows.start
            for number, phase in enumerate(self.kernel.forward(piece).chunk(4, dim=1)):
                row, column = divmod(number, 2)
                place[:, :, row::2, column::2] = phase[
                    :, :, row : row + count, column : column + x.shape[3]
                ]
        return result


def _merge_taps(weight: Tensor, axis: int, phase: int) -> Tensor:
    first, middle, last = weight.unbind(axis)
    return torch.stack((first + middle, last) if phase else (first, middle + last), dim=axis)


class Resnet(nn.Module):
    def __init__(self, plain: Any) -> None:
        super().__init__()
        self.norm1, self.norm2 = Norm(plain.norm1), Norm(plain.norm2)
        self.conv1, self.conv2 = Conv(plain.conv1), Conv(plain.conv2)
        self.time = plain.time_emb_proj
        self.time_scales = plain.time_embedding_norm == "scale_shift"
        self.divisor = plain.output_scale_factor
        shortcut = plain.conv_shortcut
        self.shortcut = shortcut and kernels.Convolution(shortcut.weight, shortcut.bias)

    @staticmethod
    def fits(plain: Any) -> bool:
        return isinstance(plain.nonlinearity, nn.SiLU) and not (
            plain.up or plain.down or plain.skip_time_act
        )

    def forward(self, x: Tensor, temb: Tensor | None = None) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last)
        h = self.conv1.after_norm(x, self.norm1)
        skipped = self.shortcut(x) if self.shortcut else x
        if temb is None or self.time is None:  # An autoencoder's, whose input nothing else reads.
            h = self.conv2.after_norm(h, self.norm2, skipped)
        else:
            time = self._time(temb)
            if (region := mode.current().region) and region.time_shift is not None:
                time = torch.lerp(time, self._time(temb + region.time_shift), region.share_for(h))
            if self.time_scales:
                scale, shift = time.chunk(2, dim=1)
                h = torch.addcmul(shift, self.norm2(h), scale + 1)
            else:
                h = self.norm2(h.add_(time))
            h = self.conv2.after_silu(h).add_(skipped)
        return h if self.divisor == 1 else h.div_(self.divisor)

    def _time(self, temb: Tensor) -> Tensor:
        return self.time(nn.functional.silu(temb))[:, :, None, None]
