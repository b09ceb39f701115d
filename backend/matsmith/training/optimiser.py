"""The optimiser that every stage shares."""

import torch
from torch import Tensor, nn

MUON_MOMENTUM, MUON_DECAY = 0.95, 0.02
ADAM_RMS = 0.2
"""Of AdamW's updates. Muon's are scaled to it, so that both take one rate."""
QUINTIC, ITERATIONS = (3.4445, -4.7750, 2.0315), 5


class Optimiser:
    """AdamW, or with `muon` that on the matrices and convolutions and AdamW on the rest.

    `muon` is the precision of its products.
    """

    def __init__(
        self, network: nn.Module, rate: float, *, muon: torch.dtype | None, momentum: float
    ) -> None:
        tables = {m.weight for m in network.modules() if isinstance(m, nn.Embedding)}
        self.parameters = [p for p in network.parameters() if p.requires_grad]
        # A critic's gradients are clipped apart, or they would set the generator's step.
        critic = set(getattr(network, "critic", nn.Identity()).parameters())
        self.clipped = [[p for p in self.parameters if (p in critic) == way] for way in (0, 1)]
        # Muon takes matrices, so it is given views of the weights' own memory.
        self.matrices = {
            p: _as_matrix(p.detach())
            for p in self.parameters
            if muon and p.ndim > 1 and p not in tables
        }
        rest = [p for p in self.parameters if p not in self.matrices]
        self.rate = rate
        self.parts: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(
                [{"params": rest}], betas=(momentum, 0.99), weight_decay=0, fused=True
            )
        ]
        if muon:
            self.parts.append(Muon(list(self.matrices.values()), muon))

    def step(self, share_of_rate: float) -> None:
        for group in filter(None, self.clipped):
            nn.utils.clip_grad_norm_(group, 1.0, foreach=True)
        for parameter, matrix in self.matrices.items():
            matrix.grad = None if parameter.grad is None else _as_matrix(parameter.grad)
        for part in self.parts:
            part.param_groups[0]["lr"] = self.rate * share_of_rate
            part.step()
        for parameter in self.parameters:
            parameter.grad = None


class Muon(torch.optim.Optimizer):
    """torch's Muon in any precision. Its own is always bf16, which most CPUs have to emulate."""

    def __init__(self, matrices: list[Tensor], dtype: torch.dtype) -> None:
        super().__init__(matrices, {})
        self.dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for matrix in group["params"]:
            if (gradient := matrix.grad) is None:
                continue
            mean = self.state[matrix].setdefault("momentum_buffer", torch.zeros_like(matrix))
            ahead = gradient.lerp(mean.lerp_(gradient, 1 - MUON_MOMENTUM), MUON_MOMENTUM)
            length = group["lr"] * ADAM_RMS * max(matrix.shape) ** 0.5
            matrix.mul_(1 - group["lr"] * MUON_DECAY)
            matrix.sub_(_orthogonal(ahead.to(self.dtype)), alpha=length)


def _orthogonal(matrix: Tensor) -> Tensor:
    """With its singular values brought near 1, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    linear, cubic, quintic = QUINTIC
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(ITERATIONS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(
            gram.addmm(gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear
        )
    return matrix


def _as_matrix(weight: Tensor) -> Tensor:
    return (weight.permute(0, 2, 3, 1) if weight.ndim == 4 else weight).view(len(weight), -1)
