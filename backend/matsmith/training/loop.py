"""The optimisation loop that every stage shares. It resumes where it stopped."""

import copy
import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import reduce
from torch import Tensor, nn
from tqdm import tqdm

from matsmith.contract.errors import ModelError
from matsmith.training.config import Config
from matsmith.training.library import Entry

WARM_UP_STEPS = 50
DECAY_SHARE = 0.5
SAVE_EVERY = 100


@dataclass(frozen=True)
class Run:
    config: Config
    sets: list[Entry]
    held_out: list[Entry]
    out: Path
    """The checkpoint that is being made."""
    device: torch.device
    dtype: torch.dtype
    processes: PartialState

    @property
    def work(self) -> Path:
        """Optimiser states, encoded tiles and logs, which the checkpoint does not need."""
        return self.out / "training"

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)

    def save(self, state: object, name: str) -> None:
        """Write under `work`, whole or not at all."""
        part = self.work / f"{name}.part"
        torch.save(state, part)
        part.replace(self.work / name)

    def cached(self, name: str, make: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
        """Tensors that the first process makes once, and that every process then reads."""
        with self.processes.main_process_first():
            if not (self.work / name).exists():
                threads = torch.get_num_threads()
                torch.set_num_threads(threads * self.processes.num_processes)  # The others wait.
                self.save(make(), name)
                torch.set_num_threads(threads)
        return dict(torch.load(self.work / name, weights_only=True, mmap=True))

    def publish(self, part: Any, folder: str) -> None:
        """Save a network or its companion into the checkpoint. Weights are stored in fp16."""
        if self.processes.is_main_process:
            stored = copy.deepcopy(part)
            for weight in stored.parameters() if hasattr(stored, "parameters") else ():
                weight.data = weight.data.half().contiguous()
            stored.save_pretrained(self.out / folder)
        self.processes.wait_for_everyone()


class Optimiser:
    """Muon on the matrices and convolutions, AdamW on the rest."""

    def __init__(self, network: nn.Module, rate: float) -> None:
        tables = {m.weight for m in network.modules() if isinstance(m, nn.Embedding)}
        self.parameters = [p for p in network.parameters() if p.requires_grad]
        # Muon takes matrices, so it is given views of the weights' own memory.
        self.matrices = {
            p: _as_matrix(p.detach()) for p in self.parameters if p.ndim > 1 and p not in tables
        }
        rest = [p for p in self.parameters if p not in self.matrices]
        self.rate = rate
        self.parts = [
            torch.optim.Muon(
                list(self.matrices.values()), weight_decay=0.02, adjust_lr_fn="match_rms_adamw"
            ),
            torch.optim.AdamW(rest, betas=(0.9, 0.99), weight_decay=0, fused=True),
        ]

    def step(self, share_of_rate: float) -> None:
        nn.utils.clip_grad_norm_(self.parameters, 1.0, foreach=True)
        for parameter, matrix in self.matrices.items():
            matrix.grad = None if parameter.grad is None else _as_matrix(parameter.grad)
        for part in self.parts:
            part.param_groups[0]["lr"] = self.rate * share_of_rate
            part.step()
        for parameter in self.parameters:
            parameter.grad = None


def _as_matrix(weight: Tensor) -> Tensor:
    return (weight.permute(0, 2, 3, 1) if weight.ndim == 4 else weight).view(len(weight), -1)


def _average_gradients(parameters: list[nn.Parameter]) -> None:
    gradients = [p.grad for p in parameters if p.grad is not None]
    mean = reduce(torch.cat([gradient.flatten() for gradient in gradients]), "mean")
    for gradient, part in zip(gradients, mean.split([g.numel() for g in gradients]), strict=True):
        gradient.copy_(part.view(gradient.shape))


def fit(run: Run, name: str, network: nn.Module, loss: Callable[[int], Tensor]) -> None:
    """Minimise `loss(batch size)`, which draws its batch from torch's global generator.

    Each step seeds that generator, so a resumed run ends on the same weights as an unbroken one.
    """
    stage = run.config.stages[name]
    network.to(run.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = Optimiser(network, stage.rate)
    start, rank, count = 0, run.processes.process_index, run.processes.num_processes
    if (saved := run.work / f"{name}.pt").exists():
        state = torch.load(saved, map_location=run.device, weights_only=True)
        network.load_state_dict(state["network"])
        for part, part_state in zip(optimiser.parts, state["optimiser"], strict=True):
            part.load_state_dict(part_state)
        start = state["step"]
    losses, clock = [], time.monotonic()
    hidden = True if rank else None
    for step in tqdm(range(start, stage.steps), name, stage.steps, initial=start, disable=hidden):
        torch.manual_seed((run.config.seed * 10**7 + step) * count + rank)
        with run.autocast():
            value = loss(max(stage.batch // count, 1))
        if not value.isfinite():
            raise ModelError(f"The {name} stage diverged at step {step}. Lower its rate.")
        value.backward()
        if count > 1:
            _average_gradients(optimiser.parameters)
        left = (stage.steps - step) / (stage.steps * DECAY_SHARE)
        optimiser.step(min((step + 1) / WARM_UP_STEPS, 1, left))
        losses.append(value.item())
        if rank == 0 and ((done := step + 1) % SAVE_EVERY == 0 or done == stage.steps):
            states = [part.state_dict() for part in optimiser.parts]
            run.save(
                {"network": network.state_dict(), "optimiser": states, "step": done}, saved.name
            )
            seconds = round(time.monotonic() - clock, 1)
            line = {"step": done, "loss": sum(losses) / len(losses), "seconds": seconds}
            with (run.work / f"{name}.jsonl").open("a") as log:
                print(json.dumps(line), file=log)
            losses, clock = [], time.monotonic()
