"""A stand-in for a graphics card: torch's meta device, with its live bytes counted.

It sees every tensor, but not the workspaces of a real card's libraries. What is read back from it
is noise.
"""

import weakref
from contextlib import ExitStack, contextmanager
from functools import cache, lru_cache
from types import SimpleNamespace
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from matsmith.engine import devices

aten = torch.ops.aten


def described(x):
    if isinstance(x, torch.Tensor):
        return x.shape, x.stride(), x.dtype
    return tuple(map(described, x)) if isinstance(x, list | tuple) else x


def tensors_in(x):
    if isinstance(x, list | tuple):
        return [tensor for each in x for tensor in tensors_in(each)]
    return [x] if isinstance(x, torch.Tensor) else []


@lru_cache(4)
def noise(shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0)).mul_(0.4).add_(0.3)


@cache
def is_composite(op):
    return torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), "CompositeImplicitAutograd")


class Card(TorchDispatchMode):
    results = {}  # torch works out most shapes in Python, slowly.

    def __init__(self, free, failing):
        super().__init__()
        self.free, self.failing = free, failing
        self.live = self.peak = 0
        self.is_hollow = False
        self._storages = weakref.WeakSet()

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        given = tensors_in([args, list(kwargs.values())])
        is_here = any(each.is_meta for each in given)
        if is_here and op is self.failing:
            raise RuntimeError("The device was lost.")
        if (is_here or self.is_hollow) and is_composite(op):
            with self:  # Inference mode leaves these whole, which would hide their copies.
                return op._op_dk(torch.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        if is_here and op in (aten._local_scalar_dense.default, aten.is_nonzero.default):
            return True if args[0].dtype == torch.bool else 0.5
        if op is aten.copy_.default and args[1].is_meta and args[0].is_cpu:
            return args[0].copy_(noise(args[0].shape))
        if is_here and op is aten._to_copy.default and str(kwargs.get("device")) == "cpu":
            return noise(args[0].shape).to(kwargs.get("dtype") or args[0].dtype, copy=True)
        is_hollow = self.is_hollow and any(each.numel() > 10**4 for each in given)
        if (is_here or is_hollow) and not op.is_view:
            result = self._unfilled(op, args, kwargs, "meta" if is_here else "cpu")
        else:
            result = op(*args, **kwargs)
        for each in tensors_in(result):
            if each.is_meta and (storage := each.untyped_storage()) not in self._storages:
                self._storages.add(storage)
                self._count(storage.nbytes())
                weakref.finalize(storage, self._count, -storage.nbytes())
        return result

    @contextmanager
    def hollow(self):
        """Inside, large tensors on the CPU are not computed either."""
        self.is_hollow = True
        yield
        self.is_hollow = False

    def _unfilled(self, op, args, kwargs, device):
        if op._schema.is_mutable:
            return kwargs.get("out", args[0])
        key = op, described(args), described(list(kwargs.items()))
        if key not in self.results:
            moved = torch.utils._pytree.tree_map_only(torch.Tensor, lambda x: x.to("meta"), args)
            result = op(*moved, **kwargs | ({"device": "meta"} if "device" in kwargs else {}))
            self.results[key] = [*map(described, tensors_in(result))], torch.is_tensor(result)
        layouts, is_one = self.results[key]
        device = kwargs.get("device") or device
        made = [torch.empty_strided(*each[:2], dtype=each[2], device=device) for each in layouts]
        return made[0] if is_one else tuple(made)

    def _count(self, size):
        self.live += size
        self.peak = max(self.peak, self.live)


@contextmanager
def fake_card(free, failing=None):
    """Inside, the best device is `meta`, which answers as CUDA does and never runs out."""
    card = Card(free, failing)
    backend = SimpleNamespace(
        is_available=lambda: True,
        device_count=lambda: 1,
        mem_get_info=lambda _: (free - card.live, free),
        memory_allocated=lambda _: card.live,
        memory_reserved=lambda _: card.live,
    )
    attend = torch.nn.functional.scaled_dot_product_attention

    def fused(query, *rest, **more):
        """A card's kernel never holds all of its scores, where the meta device's does."""
        return torch.empty_like(query) if query.is_meta else attend(query, *rest, **more)

    with ExitStack() as stack:
        for change in (
            mock.patch.object(torch, "meta", backend, create=True),
            mock.patch.object(devices, "ACCELERATORS", ("meta",)),
            mock.patch.object(devices, "fault_of", lambda *_: None),
            mock.patch.object(torch.nn.functional, "scaled_dot_product_attention", fused),
            card,
        ):
            stack.enter_context(change)
        yield card
