"""The text and image stages: small CLIP-shaped encoders that map into the space of conditions."""

import json

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, pre_tokenizers, trainers
from torch import Tensor
from torch.nn.functional import interpolate, mse_loss

from matsmith.contract.models import Part
from matsmith.maps import preview
from matsmith.maps.channels import COLOUR
from matsmith.training.data import colours
from matsmith.training.data.phrases import conditions_for, write_phrases
from matsmith.training.data.space import COLOUR_WIDTH, build_space, condition
from matsmith.training.data.tiles import draw_tiles
from matsmith.training.loop import fit
from matsmith.training.run import Run

MAX_TOKENS = 77
START, END, WORD_END = "<|startoftext|>", "<|endoftext|>", "</w>"


def train_text_encoder(run: Run) -> None:
    space = build_space(run, draw_tiles(run))
    phrases = write_phrases(
        [e.caption for e in run.sets], run.config.conditions.phrases, run.config.seed
    )
    known = run.cached("phrases.pt", lambda: {"targets": conditions_for(phrases, run, space)})
    # The empty text is the negative of guidance, and means no condition at all.
    texts = [phrase.text for phrase in phrases] + [""] * (len(phrases) // 200 + 1)
    targets = torch.nn.functional.pad(known["targets"], (0, 0, 0, len(texts) - len(phrases)))
    settings = run.config.networks[Part.TEXT_ENCODER]
    tokenizer = learn_tokenizer(run, "vocabulary", texts, settings["vocab_size"])
    ids = tokenizer(texts, truncation=True).input_ids
    config = transformers.CLIPTextConfig(
        **settings | {"vocab_size": len(tokenizer)},
        projection_dim=targets.shape[1],
        max_position_embeddings=MAX_TOKENS,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )
    encoder = transformers.CLIPTextModelWithProjection(config)
    # A word that the vocabulary lacks arrives as fragments, which should change nothing.
    used = {token for row in ids for token in row}
    fragments = torch.tensor([token for token in range(len(tokenizer)) if token not in used])

    def loss(batch: int, _: float) -> dict[str, Tensor]:
        chosen = torch.randint(len(ids), (batch,))
        stretch = MAX_TOKENS if torch.rand(()) < 0.03 else 5
        rows = [with_noise(ids[n], fragments, stretch) for n in chosen.tolist()]
        padded = torch.nn.utils.rnn.pad_sequence(rows, True, tokenizer.pad_token_id)
        return distance(encoder(input_ids=padded.to(run.device)).text_embeds, targets[chosen])

    fit(run, "text", encoder, loss)
    run.publish(encoder, Part.TEXT_ENCODER)
    run.publish(tokenizer, Part.TOKENIZER)


def with_noise(ids: list[int], fragments: Tensor, most: int) -> Tensor:
    row = torch.tensor(ids)
    if len(ids) == 2 or torch.rand(()) > 0.25:
        return row
    count = min(int(torch.randint(1, most, ())), MAX_TOKENS - len(ids))
    place = int(torch.randint(1, len(ids), ()))
    return torch.cat([row[:place], fragments[torch.randint(len(fragments), (count,))], row[place:]])


def learn_tokenizer(run: Run, name: str, texts: list[str], size: int) -> transformers.CLIPTokenizer:
    """CLIP's byte-pair tokenizer with our own vocabulary, kept on disk as it differs by run."""
    file = run.work / f"{name}.json"
    with run.processes.main_process_first():
        if not file.exists():
            learner = Tokenizer.from_str(transformers.CLIPTokenizer().backend_tokenizer.to_str())
            trainer = trainers.BpeTrainer(
                vocab_size=size, end_of_word_suffix=WORD_END, show_progress=False
            )
            learner.train_from_iterator(texts, trainer)
            file.write_text(learner.to_str(), "utf-8")
    merges = [tuple(pair) for pair in json.loads(file.read_bytes())["model"]["merges"]]
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokens = [*alphabet, *(c + WORD_END for c in alphabet), *map("".join, merges), START, END]
    vocabulary = {token: number for number, token in enumerate(dict.fromkeys(tokens))}
    return transformers.CLIPTokenizer(vocabulary, merges, model_max_length=MAX_TOKENS)


def train_image_encoder(run: Run) -> None:
    tiles = draw_tiles(run)
    space = build_space(run, tiles)
    settings = run.config.networks[Part.VISION_ENCODER]
    side = settings["image_size"]
    width = space.styles.shape[1] + COLOUR_WIDTH
    config = transformers.CLIPVisionConfig(**settings, projection_dim=width)
    kind = transformers.CLIPVisionModelWithProjection
    encoder = run.inherited(kind, Part.VISION_ENCODER) or kind(config)
    processor = transformers.CLIPImageProcessorPil(
        size={"shortest_edge": side},
        crop_size={"height": side, "width": side},
        image_mean=[0.5] * 3,
        image_std=[0.2] * 3,
    )

    def photograph() -> dict[str, Tensor]:
        """Each tile small, most of them lit and some as plain colour."""
        pictures = []
        for number, tile in enumerate(tiles.pixels.flatten(0, 1)):
            small = interpolate(
                tile.permute(2, 0, 1)[None], side * 4 // 3, mode="bilinear", antialias=True
            )
            channels = small[0].permute(1, 2, 0).numpy() / np.float32(255)
            picture = preview.flat(channels) if number % 3 else channels[..., COLOUR]
            pictures.append(torch.from_numpy(picture * 255).byte())
        return {"pictures": torch.stack(pictures).unflatten(0, tiles.pixels.shape[:2])}

    pictures = run.cached("pictures.pt", photograph)["pictures"]

    def loss(batch: int, _: float) -> dict[str, Tensor]:
        sets, numbers = tiles.choose(batch)
        images = pictures[sets, numbers].permute(0, 3, 1, 2) / 255
        images = images.roll(torch.randint(side, (2,)).tolist(), (2, 3))
        crop = int(torch.randint(side * 2 // 3, images.shape[2] + 1, ()))
        images = interpolate(images[:, :, :crop, :crop], side, mode="bilinear")
        # A new colour and contrast each time, or the encoder would know the sets by colour alone.
        mean = images.mean(dim=(2, 3), keepdim=True)
        tint = torch.randn(batch, 3, 1, 1) * 0.04 + torch.randn(batch, 1, 1, 1) * 0.08
        images = ((images - mean) * (0.7 + torch.rand(batch, 1, 1, 1)) + mean + tint).clamp(0, 1)
        lab = torch.from_numpy(colours.to_lab(images.mean(dim=(2, 3)).numpy()))
        embeddings = encoder(pixel_values=((images - 0.5) / 0.2).to(run.device)).image_embeds
        return distance(embeddings, condition(space.styles[sets], lab))

    fit(run, "image", encoder, loss)
    run.publish(encoder, Part.VISION_ENCODER)
    run.publish(processor, Part.PROCESSOR)


def distance(embeddings: Tensor, targets: Tensor) -> dict[str, Tensor]:
    """The style by its direction and length apart, or doubt would shrink it towards no style."""
    style, colour = embeddings.float().tensor_split([-COLOUR_WIDTH], dim=1)
    true_style, true_colour = targets.to(style.device).tensor_split([-COLOUR_WIDTH], dim=1)
    turn = (1 - torch.cosine_similarity(style, true_style)) * true_style.square().mean(dim=1)
    length = mse_loss(style.norm(dim=1), true_style.norm(dim=1)) / style.shape[1]
    return {"style": turn.mean() + length, "colour": mse_loss(colour, true_colour)}
