"""CUDA graphs: a UNet's thousand small launches, replayed as one."""

import logging
from collections.abc import Callable, Hashable

import torch
from torch import Tensor

MAX_GRAPHS = 6
TOLERANCE = 0.02  # Half precision may take another kernel under capture.

Function = Callable[..., Tensor]
Capture = Callable[[Callable[[], Tensor]], tuple[Callable[[], None], Tensor]]
"""From some work, to a function that does it again and the tensor that it then fills."""

log = logging.getLogger(__name__)


def cuda_capture() -> Capture:
    pool = torch.cuda.graph_pool_handle()  # The graphs never run together, so they share memory.

    def capture(work: Callable[[], Tensor]) -> tuple[Callable[[], None], Tensor]:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=pool):
            output = work()
        return graph.replay, output

    return capture


class Replayed:
    """Calls a function of tensors through graphs, one for each set of shapes.

    Nothing is captured until `ready` is set, so a first draft never waits. A graph is trusted only
    once it has matched the plain call on two different inputs.
    """

    def __init__(self, function: Function, capture: Capture) -> None:
        self.ready = False
        self._function, self._capture = function, capture
        self._graphs: dict[Hashable, tuple[Function, int] | None] = {}

    def __call__(self, mode: Hashable, *inputs: Tensor) -> Tensor:
        """`mode` is whatever else decides what the function does."""
        key = (mode, *(each.shape for each in inputs))
        if (known := self._graphs.get(key)) and known[1] >= 2:
            return known[0](*inputs)
        plain = self._function(*inputs)
        if known or (self.ready and key not in self._graphs and len(self._graphs) < MAX_GRAPHS):
            self._graphs[key] = None
            try:
                replay, matches = known or (self._record(inputs), 0)
                if (replay(*inputs) - plain).norm() <= TOLERANCE * plain.norm():
                    self._graphs[key] = replay, matches + 1
                else:
                    log.warning("A CUDA graph gave another result, and is not used.")
            except RuntimeError as error:
                log.warning("A CUDA graph failed, and is not used: %s", error)
        return plain

    def _record(self, inputs: tuple[Tensor, ...]) -> Function:
        # New tensors, so that no layer answers from what it remembers of the old ones.
        fixed = [each.clone() for each in inputs]
        run, output = self._capture(lambda: self._function(*fixed))

        def replay(*inputs: Tensor) -> Tensor:
            for place, each in zip(fixed, inputs, strict=True):
                place.copy_(each)
            run()
            return output.clone()

        return replay
