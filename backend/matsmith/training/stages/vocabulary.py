"""The vocabulary stage: a taught text encoder learns thousands of words from SigLIP.

A word's embedding is a learned linear map of what the teacher says of it, so it is right for a
word that no phrase held. The map is folded into the table, which leaves an ordinary CLIP encoder.
"""

from functools import cache, partial
from itertools import groupby
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn
from torch.nn.functional import normalize
from torch.nn.utils.rnn import pad_sequence

from matsmith.contract.errors import InputError
from matsmith.contract.models import SAMPLERS, Part, Quality
from matsmith.engine.drafting import to_array
from matsmith.engine.engine import Engine
from matsmith.engine.models import siglip
from matsmith.engine.sampling import denoise
from matsmith.maps import preview
from matsmith.maps.surface import Map
from matsmith.training.data import colours
from matsmith.training.data.meanings import LINKS, Meanings
from matsmith.training.data.space import COLOUR_WIDTH, condition, split_condition
from matsmith.training.data.words import Vocabulary, Words, split
from matsmith.training.loop import fit
from matsmith.training.run import Run
from matsmith.training.stages.encoders import MAX_TOKENS, distance, learn_tokenizer, with_noise

VOTE_AXES = 64
GREY = (55.0, 0.0, 2.0)  # In Lab.
COMMITMENT = 0.3


class Embedding(nn.Module):
    """A map of each token's features. Those of the base's words have a row of their own too."""

    def __init__(self, features: Tensor, own: dict[int, Tensor]) -> None:
        super().__init__()
        rows = torch.stack(list(own.values()))
        slots = torch.zeros(len(features), dtype=torch.long)
        slots[list(own)] = torch.arange(len(own)) + 1
        self.features, self.slots = nn.Buffer(features, persistent=False), nn.Buffer(slots)
        table = torch.cat([torch.zeros_like(rows[:1]), rows])
        self.own = nn.Embedding.from_pretrained(table, freeze=False, padding_idx=0)
        self.map = nn.Linear(features.shape[1], rows.shape[1], bias=False)
        self.scale = float(rows.std())

    def forward(self, ids: Tensor) -> Tensor:
        mapped: Tensor = self.map(self.features[ids]) * self.scale + self.own(self.slots[ids])
        return mapped


def train_vocabulary(run: Run) -> None:
    width = run.config.networks[Part.BASE_UNET]["cross_attention_dim"]
    if not run.base or run.base.config(Part.TEXT_ENCODER)["projection_dim"] != width:
        raise InputError(
            "The vocabulary stage needs a small model, such as the starter, as --base."
        )
    settings = run.config.vocabulary
    encoder = run.inherited(transformers.CLIPTextModelWithProjection, Part.TEXT_ENCODER)
    spelling = transformers.CLIPTokenizer.from_pretrained(run.base.folder(Part.TOKENIZER))
    vocabulary = Vocabulary(run.sets, settings.held_out.split())
    encode = partial(_encode, encoder, spelling)
    looks = encode([split(entry.caption) for entry in run.sets])
    meanings = Meanings(vocabulary, *_ask_teacher(run, vocabulary, looks), encode)
    # The empty text is the negative of guidance, and means no condition at all.
    phrases = vocabulary.phrases(settings.phrases, run.config.seed)
    phrases += [()] * (len(phrases) // 200 + 1)
    targets = meanings.conditions(phrases)

    words = [*vocabulary.words, *sorted(vocabulary.fillers)]
    tokenizer = learn_tokenizer(run, "dictionary", words, sum(map(len, words)))
    token = {word: ids[1] for word, ids in zip(words, tokenizer(words).input_ids, strict=True)}
    start, end = tokenizer.bos_token_id, tokenizer.eos_token_id
    ids = [[start, *(token[word] for word in phrase), end] for phrase in phrases]
    fillers = torch.tensor([token[word] for word in sorted(vocabulary.fillers - LINKS)])

    table = encoder.get_input_embeddings().weight.detach()
    own = {start: table[spelling.bos_token_id], end: table[spelling.eos_token_id]}
    told = vocabulary.plain | vocabulary.fillers | {w for term in vocabulary.terms for w in term}
    own |= {token[w]: table[spelling(w).input_ids[1:-1]].mean(dim=0) for w in sorted(told)}
    described = _features(meanings)
    features = described.new_zeros(len(tokenizer), described.shape[1])
    features[[token[word] for word in vocabulary.words]] = described
    encoder.set_input_embeddings(embedding := Embedding(features, own))
    encoder.config.update(
        {
            "vocab_size": len(tokenizer),
            "bos_token_id": start,
            "eos_token_id": end,
            "pad_token_id": end,
        }
    )
    encoder.text_model.eos_token_id = end
    styles = meanings.styles.to(run.device)

    def loss(batch: int, _: float) -> dict[str, Tensor]:
        stretch = MAX_TOKENS if torch.rand(()) < 0.02 else 3
        chosen = torch.randint(len(ids), (batch,)).tolist()
        rows = [with_noise(ids[n], fillers, stretch) for n in chosen]
        order = sorted(range(batch), key=lambda n: len(rows[n]))
        # In three parts by length, which halves the padding.
        parts = np.array_split(order, [batch // 2, batch * 7 // 8]) if batch > 8 else [order]
        padded = (pad_sequence([rows[n] for n in part], True, end) for part in parts)
        made = torch.cat([encoder(input_ids=each.to(run.device)).text_embeds for each in padded])
        wanted = targets[[chosen[n] for n in order]].to(run.device)
        # In doubt between two looks, either is better than their average.
        nearest = (normalize(made[:, :-COLOUR_WIDTH].float()) @ styles.T).amax(dim=1)
        doubt = ((1 - nearest) * wanted.any(dim=1)).mean()
        return distance(made, wanted) | {"commitment": COMMITMENT * doubt}

    fit(run, "vocabulary", encoder, loss)
    # The pieces that spell other words are left at zero, by which the engine knows such a word.
    folded = embedding(torch.arange(len(tokenizer), device=run.device)).detach()
    encoder.set_input_embeddings(nn.Embedding.from_pretrained(folded))
    run.publish(encoder, Part.TEXT_ENCODER)
    run.publish(tokenizer, Part.TOKENIZER)


def _ask_teacher(run: Run, vocabulary: Vocabulary, looks: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Its vectors for the words and for the looks, and how motley each look is.

    A look is drawn in its own colour and in grey. The mean is more of its shape than either.
    """
    assert run.base
    teacher, base = run.config.vocabulary.teacher, run.base

    def read() -> dict[str, Tensor]:
        texts = [f"{word} texture" for word in vocabulary.words]
        return {"vectors": siglip.TextTower(teacher, run.device).embed(texts)}

    def see() -> dict[str, Tensor]:
        engine = Engine(base.folder(Part.TEXT_ENCODER).parent, str(run.device))
        grey = condition(split_condition(looks)[0], torch.tensor([GREY] * len(looks)))
        lit = np.stack([_draw(engine, *each) for each in enumerate([*looks, *grey])])
        pictures = torch.from_numpy(lit).permute(0, 3, 1, 2)
        vectors = siglip.embed_pictures(teacher, pictures, run.device)
        chroma = torch.from_numpy(colours.to_lab(lit[len(looks) :])[..., 1:])
        return {
            "vectors": vectors.view(2, len(looks), -1).mean(dim=0),
            "motley": chroma.var(dim=(1, 2)).sum(dim=1).sqrt(),
        }

    words = run.cached("words.pt", read, also=(teacher, vocabulary.words))
    seen = run.cached("looks.pt", see, also=(teacher, base.model.revision, GREY))
    return words["vectors"], seen["vectors"], seen["motley"]


@torch.inference_mode()
def _draw(engine: Engine, seed: int, look: Tensor) -> Map:
    """A lit draft of a condition for which there may be no words."""
    networks, token, steps = engine.networks, look[None, None], SAMPLERS[Quality.DRAFT].steps
    denoiser = networks.denoiser(Part.LCM_UNET, token)
    predict = denoiser.distilled(token, engine.checkpoint.defaults.guidance, 1, None)
    cells = engine.checkpoint.native_side(Part.LCM_UNET) // networks.autoencoder.factor
    shape, scheduler = (
        (denoiser.config.in_channels, cells, cells),
        networks.scheduler(steps, few_step=True),
    )
    latents = denoise(predict, scheduler, [seed], shape, networks.device)
    return preview.flat(to_array(networks.autoencoder.decode_tile(latents, circular=True)))


def _features(meanings: Meanings) -> Tensor:
    """For each word: its votes in brief, the look that it gets alone, and its colour."""
    votes = meanings.votes - meanings.votes.mean(dim=1, keepdim=True)
    axes, strengths, _ = torch.linalg.svd(votes, full_matrices=False)
    brief = (axes * strengths.sqrt())[:, :VOTE_AXES]
    alone = meanings.conditions([(word,) for word in meanings.vocabulary.words])
    sure = meanings.strengths[:, None]
    colour = condition(alone, meanings.colours)[:, -COLOUR_WIDTH:]
    marks = [sure.expand(-1, 3) * 4 - 2, torch.ones_like(sure)]
    return torch.cat([brief / brief.std(), alone, colour * sure * 2, *marks], dim=1)


@torch.no_grad()
def _encode(encoder: Any, tokenizer: Any, phrases: list[Words]) -> Tensor:
    """By a text encoder, each different phrase once and with no padding."""
    spell = cache(lambda word: tokenizer(word).input_ids[1:-1])
    ids = {
        phrase: [n for word in phrase for n in spell(word)][: MAX_TOKENS - 2]
        for phrase in dict.fromkeys(phrases)
    }
    order = sorted(ids, key=lambda phrase: len(ids[phrase]))
    start, end, parts = tokenizer.bos_token_id, tokenizer.eos_token_id, []
    for _, group in groupby(order, key=lambda phrase: len(ids[phrase])):
        rows = torch.tensor([[start, *ids[phrase], end] for phrase in group])
        parts += [encoder(input_ids=part).text_embeds for part in rows.split(256)]
    row = {phrase: number for number, phrase in enumerate(order)}
    return torch.cat(parts)[[row[phrase] for phrase in phrases]]
