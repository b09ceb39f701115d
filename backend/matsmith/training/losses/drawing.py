"""The detail network's losses: regression for its sharpener, and a critic for its grain."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, leaky_relu_
from torch.nn.utils.parametrizations import spectral_norm

from matsmith.engine.refining.features import DRAWN, FAINT
from matsmith.engine.refining.network import FACTOR, NOISE, SLOPE, DetailNetwork, with_normals
from matsmith.training.data.swatches import Swatch, View
from matsmith.training.loop import Loss
from matsmith.training.losses import terms as losses

SIDE, JUDGED = 18, 64
"""Of a crop's input, and of the window on its output that the losses see, off the input's grid."""
CRITIC_WIDTHS = (32, 64, 96)
CRITIC_GAIN = 1.6  # Spectral norm alone shrinks the features until the deep ones say little.
DITHER = 0.03  # Noise on all that the critic sees, so that it cannot win on the invisible.
AVERAGED_STEPS = 500
EDGED_SHARE = 0.25


class Critic(nn.Module):
    """Scores patches at three depths, with a head of its own for each swatch."""

    def __init__(self, swatches: int) -> None:
        super().__init__()
        widths = (2 * len(DRAWN), *CRITIC_WIDTHS)
        self.layers = nn.ModuleList(
            spectral_norm(nn.Conv2d(widths[n], widths[n + 1], 4, 2, 1)) for n in range(3)
        )
        self.shared = nn.ParameterList(torch.randn(w + 1) * 0.1 for w in CRITIC_WIDTHS)
        self.own = nn.ModuleList(nn.Embedding(swatches, w + 1) for w in CRITIC_WIDTHS)
        for table in self.own.parameters():
            nn.init.normal_(table, std=0.03)

    def forward(self, x: Tensor, swatches: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """The scores and the features at each depth."""
        scores, found = [], []
        for layer, shared, own in zip(self.layers, self.shared, self.own, strict=True):
            x = leaky_relu_(layer(x).mul_(CRITIC_GAIN), SLOPE)
            head = (shared + 3 * own(swatches))[..., None]
            found.append(x.permute(0, 2, 3, 1).flatten(1, 2))
            scores.append(found[-1] @ head[:, :-1] + head[:, -1:])
        return scores, found


class Networks(nn.Module):
    def __init__(self, network: DetailNetwork) -> None:
        super().__init__()
        self.network, self.critic = network, Critic(len(network.config.swatches))
        self.average: Tensor
        self.register_buffer("average", self._flat())

    def _flat(self) -> Tensor:
        return torch.cat([weight.detach().flatten() for weight in self.network.parameters()])

    def follow(self, step: float) -> None:
        """A moving average of the weights, which is steadier than any one step's."""
        self.average.lerp_(self._flat(), max(1 / AVERAGED_STEPS, 5 / (step + 5)))

    @torch.no_grad()
    def settle(self) -> DetailNetwork:
        weights = list(self.network.parameters())
        parts = self.average.split([weight.numel() for weight in weights])
        for weight, part in zip(weights, parts, strict=True):
            weight.copy_(part.view(weight.shape))
        return self.network


def drawing(
    networks: Networks,
    swatches: list[Swatch],
    odds: Tensor,
    edges: list[Swatch],
    steps: int,
    device: torch.device,
) -> Loss:
    network, critic = networks.network, networks.critic
    faint = torch.tensor(FAINT)[DRAWN, None, None].to(device)

    def crop(number: int, soft: bool) -> View:
        view = swatches[number].crop(SIDE, soft=soft)
        if not edges or torch.rand(()) > EDGED_SHARE:
            return view
        # Any surface may meet a joint, and should leave it crisp and not take it for its own grain.
        other = edges[int(torch.randint(len(edges), ()))].crop(SIDE, soft=soft)
        floor = torch.tensor(FAINT)
        share = torch.rand(()) * view.scales[0] / torch.hypot(view.scales[0], floor)
        gain = share * torch.hypot(view.scales[0], floor) / torch.hypot(other.scales[0], floor)
        view.inputs[:-2] += other.inputs[:-2] * share[:, None, None]
        view.missing.add_(other.missing * gain[DRAWN, None, None])
        return view

    def loss(batch: int, share_done: float) -> dict[str, Tensor]:
        networks.follow(share_done * steps)
        soft = round(share_done * steps) % 2 == 1
        chosen = torch.multinomial(odds[int(soft)], batch, replacement=True)
        views = [crop(number, soft) for number in chosen.tolist()]
        inputs, missing = (
            torch.stack(each).to(device, memory_format=torch.channels_last)
            for each in ([v.inputs for v in views], [v.missing for v in views])
        )
        contrast, amount = torch.stack([v.scales[:, DRAWN] for v in views], dim=1)[
            ..., None, None
        ].to(device)
        unit, chosen = torch.hypot(amount, faint), chosen.to(device)
        noise = [
            (torch.rand(batch, SIDE << level, SIDE << level, n).to(device) - 0.5) * 12**0.5
            for level, n in enumerate(NOISE)
        ]
        top, left = torch.randint(2, SIDE * FACTOR - JUDGED - 1, (2,)).tolist()
        window = (..., slice(top, top + JUDGED), slice(left, left + JUDGED))

        hidden = network.sharpener(inputs)
        crisp = with_normals(network.sharpener.draw(hidden, soft=soft).float())[window]
        crisp = crisp * (contrast / unit)
        grain = network(inputs, hidden.detach(), noise, network.styles(chosen, soft=soft))
        fake = torch.addcmul(crisp.detach(), with_normals(grain.float())[window], amount / unit)
        real = missing[window] / unit
        given = interpolate(inputs[:, DRAWN], scale_factor=FACTOR, mode="bilinear")[window]
        dither = (torch.rand(fake.shape[1:]).to(device) - 0.5) * (DITHER * 12**0.5)
        fake, real = fake + dither, real + dither

        def judge(x: Tensor) -> tuple[list[Tensor], list[Tensor]]:
            both = torch.cat([x.contiguous(memory_format=torch.channels_last), given], dim=1)
            return critic(both, chosen)

        (reals, theirs), (fakes, _) = judge(real), judge(fake.detach())
        with losses.frozen(critic):
            scores, ours = judge(fake)
        matched = [
            (a.float().mean(dim=1) - b.detach().float().mean(dim=1)).abs().mean() / b.detach().std()
            for a, b in zip(ours, theirs, strict=True)
        ]
        return {
            "sharpening": (crisp - real).abs().mean(),
            "anchor": 0.08 * (fake - real).abs().mean(),
            "spectrum": 0.3 * losses.local_spectra(fake, real),
            "features": 0.5 * torch.stack(matched).mean(),
            "adversarial": 0.3 * torch.stack([*map(losses.fooling, scores)]).mean(),
            "critic": torch.stack([*map(losses.hinge, reals, fakes, strict=True)]).mean(),
        }

    return loss
