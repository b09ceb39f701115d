"""The optimisation loop that every stage shares. It resumes where it stopped."""

import json
import time
from collections import defaultdict
from collections.abc import Callable
from statistics import fmean

import torch
from accelerate.utils import reduce
from torch import Tensor, nn
from tqdm import tqdm

from matsmith.contract.errors import ModelError
from matsmith.training import lineage
from matsmith.training.config import Stage
from matsmith.training.optimiser import Optimiser
from matsmith.training.run import Run

WARM_UP_STEPS = 50
DECAY_SHARE = 0.5
SAVE_SECONDS = 60
LOG_EVERY = 100

Loss = Callable[[int, float], dict[str, Tensor]]
"""From a batch size and the share of the steps done, to named terms that are to be summed."""


def _average_gradients(parameters: list[nn.Parameter]) -> None:
    gradients = [p.grad for p in parameters if p.grad is not None]
    mean = reduce(torch.cat([gradient.flatten() for gradient in gradients]), "mean")
    for gradient, part in zip(gradients, mean.split([g.numel() for g in gradients]), strict=True):
        gradient.copy_(part.view(gradient.shape))


def restore(run: Run, name: str, network: nn.Module) -> None:
    """Give a network the weights that an earlier stage left it with."""
    state = torch.load(run.work / f"{name}.pt", map_location="cpu", weights_only=True)
    network.load_state_dict(state["network"])


def _follow_upstream(run: Run, name: str) -> None:
    """A stage whose inputs have changed takes all its steps again, from the weights it has."""
    if not lineage.is_current(run.work, name, key := lineage.stage_key(run.work, name)):
        if (saved := run.work / f"{name}.pt").exists():
            run.save(torch.load(saved, "cpu", weights_only=True) | {"step": 0}, saved.name)
        lineage.note(run.work, name, key)


def fit(
    run: Run,
    name: str,
    network: nn.Module,
    loss: Loss,
    stage: Stage | None = None,
    *,
    momentum: float = 0.9,
    muon: bool = True,
) -> None:
    """Minimise `loss`, which draws its batch from torch's global generator.

    Each step seeds that generator, so a resumed run ends on the same weights as an unbroken one.
    Muon is used where both the stage and the config allow it.
    """
    stage = stage or run.config.stages[name]
    network.to(run.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    muon = muon and run.config.optimiser == "muon"
    products = torch.bfloat16 if run.dtype == torch.bfloat16 else torch.float32
    optimiser = Optimiser(network, stage.rate, muon=products if muon else None, momentum=momentum)
    start, rank, count = 0, run.processes.process_index, run.processes.num_processes
    with run.processes.main_process_first():
        _follow_upstream(run, name)
    if (saved := run.work / f"{name}.pt").exists():
        state = torch.load(saved, map_location=run.device, weights_only=True)
        network.load_state_dict(state["network"], strict=False)
        for part, part_state in zip(optimiser.parts, state["optimiser"], strict=True):
            part.load_state_dict(part_state)
        start = state["step"]
    history: dict[str, list[float]] = defaultdict(list)
    logged = stored = time.monotonic()
    used = time.process_time()
    hidden = True if rank else None
    for step in tqdm(range(start, stage.steps), name, stage.steps, initial=start, disable=hidden):
        torch.manual_seed((run.config.seed * 10**7 + step) * count + rank)
        with run.autocast():
            terms = loss(max(stage.batch // count, 1), step / stage.steps)
        total = torch.stack(list(terms.values())).sum()
        if not total.isfinite():
            raise ModelError(f"The {name} stage diverged at step {step}. Lower its rate.")
        total.backward()
        if count > 1:
            _average_gradients(optimiser.parameters)
        left = (stage.steps - step) / (stage.steps * DECAY_SHARE)
        optimiser.step(min((step + 1) / WARM_UP_STEPS, 1, left))
        if rank:
            continue
        for term, value in {"loss": total, **terms}.items():
            history[term].append(value.item())
        done, now = step + 1, time.monotonic()
        if done % LOG_EVERY == 0 or done == stage.steps:
            means = {term: round(fmean(values), 5) for term, values in history.items()}
            with (run.work / f"{name}.jsonl").open("a") as log:
                line = {"step": done, "seconds": round(now - logged, 1), **means}
                line["cpu"] = round(time.process_time() - used, 2)
                print(json.dumps(line), file=log)
            history.clear()
            logged, used = now, time.process_time()
        if now - stored >= SAVE_SECONDS or done == stage.steps:
            weights = {k: p.detach() for k, p in network.named_parameters() if p.requires_grad}
            weights |= dict(network.named_buffers())
            states = [part.state_dict() for part in optimiser.parts]
            run.save({"network": weights, "optimiser": states, "step": done}, saved.name)
            stored = time.monotonic()
    run.processes.wait_for_everyone()
