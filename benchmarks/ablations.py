"""The paper's three ablations, small: `python -m benchmarks.ablations MATERIALS WORK NAME`.

Each pair of arms gets the same processor time. WORK keeps the runs, which resume.
"""

import argparse
import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from matsmith import Engine, Material, Recipe
from matsmith.contract.models import Part, Quality
from matsmith.engine.models.checkpoint import STARTER_FOLDER
from matsmith.engine.refining.diffusion import DiffusionRefiner
from matsmith.evaluation import likeness, measures
from matsmith.evaluation.report import FAMILIAR
from matsmith.evaluation.spectra import spectrum_gap
from matsmith.maps import preview
from matsmith.maps.io.library import Entry, list_sets, split
from matsmith.maps.resizing import resize
from matsmith.maps.sheets import contact_sheet
from matsmith.training.pipeline import STAGES, train_checkpoint
from matsmith.training.run import Textures

CPU = torch.device("cpu")
UNLABELLED = ("brick", "grass", "gravel", "bark")
LABELLED = ("wood planks", "stone wall", "rock", "marble")
SMALL = """
size = 128
data = { tiles_per_set = 6, crops_per_set = 2, repaint_every = 0 }
conditions = { encoders = "base", drop_text = 0.25 }
autoencoder.crop = 32
weights = { adversarial = 0.0, perceptual = 0.0, blotch = 0.0, cast = 0.0 }
networks.unet.block_out_channels = [64, 64]
"""


class Bench:
    def __init__(self, materials: Path, work: Path) -> None:
        self.materials, self.work = materials, work
        self.training, self.held_out = split(list_sets(materials / "512", materials / "index.csv"))

    def base(self, name: str, *parts: str) -> str:
        """Some of the starter's parts, so that the others start from nothing."""
        for part in (
            "scheduler",
            "tokenizer",
            "text_encoder",
            "vision_encoder",
            "processor",
            *parts,
        ):
            shutil.copytree(STARTER_FOLDER / part, self.work / name / part, dirs_exist_ok=True)
        shutil.copy(STARTER_FOLDER / "matsmith.json", self.work / name)
        return str(self.work / name)

    def train(
        self,
        name: str,
        library: Path,
        base: str,
        stages: dict[str, tuple[int, int, float]],
        textures: Path | None = None,
        encoders: str = "one",
    ) -> float:
        """Returns the seconds that the stages' steps took."""
        lines = [SMALL, f'autoencoder.encoders = "{encoders}"']
        for stage in STAGES:
            steps, batch, rate = stages.get(stage, (0, 1, 1))
            lines.append(f"stages.{stage} = {{ steps = {steps}, batch = {batch}, rate = {rate} }}")
        (config := self.work / f"{name}.toml").write_text("\n".join(lines))
        out, index = self.work / name, self.materials / "index.csv"
        train_checkpoint(
            library, out, index=index, config=config, base=base, textures=Textures(textures)
        )
        logs = (out / f"training/{stage}.jsonl" for stage in stages)
        return sum(json.loads(n)["cpu"] for log in logs for n in log.read_text().splitlines())

    def rival(
        self, name: str, library: Path, base: str, stage: tuple[str, float], budget: float
    ) -> float:
        """Train one stage afresh until a count of steps is found that takes the budget."""
        steps, log = 100, self.work / name / f"training/{stage[0]}.jsonl"
        for _ in range(4):
            if log.exists():
                lines = [json.loads(line) for line in log.read_text().splitlines()]
                if abs((spent := sum(line["cpu"] for line in lines)) / budget - 1) < 0.1:
                    return float(spent)
                steps = round(lines[-1]["step"] * budget / spent)
            for file in (log, log.with_suffix(".pt")):
                file.unlink(missing_ok=True)
            seconds = self.train(name, library, base, {stage[0]: (steps, 16, stage[1])})
        return seconds

    def fork(self, old: str, new: str, *dropped: str) -> None:
        """A new run that reuses another's tiles."""
        if not (self.work / new).exists():
            ignored = shutil.ignore_patterns(*dropped)
            shutil.copytree(self.work / old, self.work / new, ignore=ignored)

    def encoders(self) -> None:
        library, base = self.materials / "512", self.base("no-vae")
        stages = {"autoencoder": (500, 16, 2e-3), "encoder": (250, 16, 2e-3)}
        seconds = {"many": self.train("many", library, base, stages, encoders="each map")}
        self.fork("many", "one", "*.pt", "*.jsonl", "vae")
        seconds["one"] = self.rival("one", library, base, ("autoencoder", 2e-3), seconds["many"])
        sets = [resize(Material.load(e.folder).channels(), 256, 256) for e in self.held_out]
        for name, spent in seconds.items():
            drafter = Engine(self.work / name, "cpu").drafter
            errors = np.mean([measures.rmse(drafter.round_trip(x), x) for x in sets], axis=0)
            print(f"{name}: {spent:.0f} s, RMSE {errors.round(3)}")

    def unlabelled(self) -> None:
        library, textures = self.work / "library", self.work / "textures"
        textures.mkdir(exist_ok=True)
        kinds = {
            kind: [entry for entry in self.training if entry.category in categories]
            for kind, categories in (("unlabelled", UNLABELLED), ("labelled", LABELLED))
        }
        for entry in kinds["labelled"]:
            shutil.copytree(entry.folder, library / entry.name, dirs_exist_ok=True)
        for entry in kinds["unlabelled"]:
            colour = (Material.load(entry.folder).basecolor * 255).astype(np.uint8)
            for n, view in enumerate((colour, colour[:256, :256], colour[256:, 256:])):
                Image.fromarray(view).save(file := textures / f"{entry.name}_{n}.png")
                file.with_suffix(".txt").write_text(entry.caption)
        self.train("first", library, self.base("no-unet", "vae"), {"diffusion": (1200, 16, 3e-3)})
        first = str(self.work / "first")
        for arm in ("with", "without"):
            self.fork("first", arm, "diffusion.*")
        stages = {"texture": (300, 16, 1e-3), "adversarial": (900, 16, 1.5e-3)}
        seconds = {"with": self.train("with", library, first, stages, textures)}
        budget = seconds["with"]
        seconds["without"] = self.rival("without", library, first, ("diffusion", 1.5e-3), budget)
        gallery = likeness.Gallery([entry for sets in kinds.values() for entry in sets], CPU)
        classifier = measures.Classifier(gallery.features, gallery.categories)
        for name, spent in seconds.items():
            engine = Engine(self.work / name, "cpu")
            cells: list[tuple[str, np.ndarray]] = []
            for kind, sets in kinds.items():
                recipes = (
                    Recipe(e.caption, n, Quality.FULL, steps=20, guidance=3)
                    for n, e in enumerate(sets)
                )
                lit = [preview.flat(engine.generate(recipe).channels()) for recipe in recipes]
                features, wanted = likeness.features(lit, CPU), [e.category for e in sets]
                own = torch.tensor([[c == each for each in gallery.categories] for c in wanted])
                nearest = (features @ gallery.features.T * own).amax(dim=1).mean()
                match = classifier.accuracy(features, wanted)
                print(f"{name}: {spent:.0f} s, {len(sets)} {kind}: {match:.0%}, {nearest:.3f}")
                cells += zip(wanted, lit, strict=True)
            contact_sheet(cells, 12).save(self.work / f"{name}.png")

    def patches(self) -> None:
        """A 1024 tile as a draft refined, against the same passes over patches from pure noise."""
        engine, gallery = Engine("starter", "cpu"), likeness.Gallery(self.training, CPU)
        classifier = measures.Classifier(gallery.features, gallery.categories)
        pairs, results = list(FAMILIAR.items())[::3], {"two stages": [], "patches alone": []}  # type: ignore[var-annotated]
        for seed, (prompt, _) in enumerate(pairs):
            refined = engine.generate(Recipe(prompt, seed, size=(1024, 1024), refiner="diffusion"))
            results["two stages"].append(refined.channels())
            results["patches alone"].append(_from_noise(engine, prompt, seed))
        for name, made in results.items():
            whole = likeness.features([preview.flat(resize(x, 256, 256)) for x in made], CPU)
            match = classifier.accuracy(whole, [category for _, category in pairs])
            print(f"{name}: {match:.0%} of {len(pairs)}, {gallery.nearest(whole)[0].mean():.3f}")

    def finetune(self) -> None:
        """Ten sets that the starter never saw, before and after the shipped fine-tuning config."""
        ten: list[Entry] = self.held_out[::2][:10]
        for entry in ten:
            shutil.copytree(entry.folder, self.work / "ten" / entry.name, dirs_exist_ok=True)
        index, out = self.materials / "index.csv", self.work / "tuned"
        train_checkpoint(self.work / "ten", out, index=index, config="finetune", base="starter")
        gallery = likeness.Gallery(ten, CPU).features.view(10, 1, likeness.VIEWS, -1)
        rows: list[dict[str, Any]] = []
        real = [resize(Material.load(e.folder).channels(), 256, 256) for e in ten for _ in "ab"]
        for model in ("starter", out):
            engine = Engine(model, "cpu")
            made = [m.channels() for e in ten for m in engine.variants(Recipe(e.caption), 2)]
            features = likeness.features([*map(preview.flat, made)], CPU).view(10, 2, 1, -1)
            pairs = list(zip(made, real, strict=True))
            rows.append(
                {
                    "DINOv2 distance": 1 - (features * gallery).sum(dim=3).mean(dim=2).numpy(),
                    "mean of the maps": [
                        np.abs((a - b).mean(axis=(0, 1))).mean() for a, b in pairs
                    ],
                    "spectrum, dB": [spectrum_gap(a[..., :5], b[..., :5], 1) for a, b in pairs],
                }
            )
        for name in rows[0]:
            before, after = (np.reshape(row[name], (10, 2)).mean(axis=1) for row in rows)
            print(
                f"{name}: {before.mean():.3f} to {after.mean():.3f}, {sum(after < before)} nearer"
            )


@torch.inference_mode()
def _from_noise(engine: Engine, prompt: str, seed: int) -> np.ndarray:
    networks = engine.networks
    refiner = DiffusionRefiner(
        networks, networks.conditioner.text(prompt), [], part=Part.LCM_UNET, steps=4
    )
    empty = torch.zeros(networks.autoencoder.config.latent_channels, 128, 128)
    latents = refiner.denoise(empty, 1.0, torch.Generator().manual_seed(seed))
    return refiner.decode(latents).clamp(0, 1).permute(1, 2, 0).numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("materials", type=Path, help="a folder with 512/ and index.csv")
    parser.add_argument("work", type=Path)
    parser.add_argument(
        "names", nargs="+", choices=["encoders", "unlabelled", "patches", "finetune"]
    )
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    for name in options.names:
        getattr(Bench(options.materials, options.work), name)()


if __name__ == "__main__":
    main()
