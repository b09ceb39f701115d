"""What each word means to the teacher, and from that the condition for any phrase.

A look is what the model draws for one set's caption. A phrase's words vote for looks, and the
base's encoder adds its own vote for the part of the phrase that it knows.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

from matsmith.training.data import colours
from matsmith.training.data.space import condition, split_condition
from matsmith.training.data.words import COLOUR_WORDS, Vocabulary, Words, split

# Votes are in SigLIP's points, which are 100 times a cosine.
CAPTION_POINTS, BASE_POINTS, CATEGORY_POINTS, REPAINT_POINTS = 6.0, 3.4, 2.0, 0.02
LITERAL_POINTS = 1.5
# Low, so that a phrase settles on one look. A small UNet makes mush of an average.
TEMPERATURE = 0.2
QUALIFIER_SHARE, MINOR_SHARE = 0.7, 0.35
COLOUR_AXES = 8
# Of the kernel ridge regression from a word's vector to its nearness to each swatch. A regression
# to the colour itself would dull it, and tint the greys.
RIDGE, KERNEL_GAIN, SWATCH_RADIUS, SWATCH_TEMPERATURE = 0.08, 1.5, 16.0, 0.035
# A look that is many colours even when it is asked to be grey takes no other colour well.
MOTLEY_COST = 0.3
# Of a named colour's chroma beyond any that its category has. Yellow limestone is not lemon.
VIVID_SHARE, MIN_CHROMA = 0.35, 22.0
VIVID = {"painted", "paint", "bright", "vivid", "vibrant", "neon", "dyed"}
LINKS = {"with", "on", "in", "for", "at", "from", "over", "under", "between", "by"}

Encode = Callable[[list[Words]], Tensor]


@dataclass(frozen=True)
class Parsed:
    shares: dict[str, float]
    """How much each word's vote counts."""
    plain: Words
    """The part that the base's encoder knows."""
    trust: float
    """How much that encoder's vote counts."""
    tints: Words
    """The words that may give the colour."""
    hues: Words
    shade: float
    is_muted: bool
    """It names a colour, which is to be no stronger than the material usually is."""


class Meanings:
    def __init__(
        self,
        vocabulary: Vocabulary,
        vectors: Tensor,
        pictures: Tensor,
        motley: Tensor,
        base: Encode,
    ) -> None:
        """`vectors` are the teacher's for the words, and `pictures` for the looks.

        `motley` is the spread of each look's chroma when it is drawn in grey.
        """
        self.vocabulary, self.base = vocabulary, base
        self.repainting = REPAINT_POINTS * (1 + MOTLEY_COST * motley)
        self.rows = {word: row for row, word in enumerate(vocabulary.words)}
        captions = [split(caption) for caption in vocabulary.captions]
        self.categories = torch.from_numpy(np.unique(vocabulary.categories, return_inverse=True)[1])
        self.styles, self.look_colours = split_condition(base(captions))
        kindred = self.categories == self.categories[:, None]
        chromas = kindred * self.look_colours[:, 1:].norm(dim=1)
        self.most_chroma = chromas.amax(dim=1).clamp(min=MIN_CHROMA)
        centred, pictures = vectors - vectors.mean(dim=0), pictures - pictures.mean(dim=0)
        self.appeal = 100 * pictures @ vectors.mean(dim=0)
        """The teacher's liking for each look, whatever the words."""
        self.colours, self.strengths = self._fit_colours(normalize(centred))
        # A look can be repainted, so its colour must not win it votes.
        palette = centred[[self.rows[word] for word in colours.PALETTE]]
        axes = torch.linalg.svd(palette - palette.mean(dim=0), full_matrices=False).Vh[:COLOUR_AXES]
        shapes = centred - centred @ axes.T @ axes
        described = self._summed([self.parse(caption) for caption in captions], shapes)
        described = normalize(described - described.mean(dim=0))
        self.votes = 100 * shapes @ pictures.T + CAPTION_POINTS * normalize(shapes) @ described.T
        self.votes += LITERAL_POINTS * self._literal(captions)
        """words x looks."""

    def conditions(self, phrases: list[Words]) -> Tensor:
        parsed = [self.parse(phrase) for phrase in phrases]
        style, colour = split_condition(self.base([each.plain for each in parsed]))
        trust = torch.tensor([each.trust for each in parsed])[:, None]
        votes = self._summed(parsed, self.votes) + self.appeal
        likeness = style @ self.styles.T
        kindred = self.categories == self.categories[likeness.argmax(dim=1), None]
        votes += trust * (BASE_POINTS * likeness + CATEGORY_POINTS * kindred)
        colour = torch.where(trust == 1, colour, self._choose(votes) @ self.look_colours)
        colour = self._painted(parsed, colour)
        muted = torch.tensor([each.is_muted for each in parsed])
        chroma = colour[:, 1:].norm(dim=1).clamp(min=1)
        excess = (chroma - self._choose(votes) @ self.most_chroma).clamp(min=0) * muted
        colour[:, 1:] *= (1 - (1 - VIVID_SHARE) * excess / chroma)[:, None]
        votes -= self.repainting * torch.cdist(colour, self.look_colours)
        empty = torch.tensor([not phrase for phrase in phrases])[:, None]
        return condition(self._choose(votes) @ self.styles, colour) * ~empty

    def parse(self, phrase: Words) -> Parsed:
        """The head is what comes before "with" or the like, and its last word is the subject."""
        known = self.vocabulary
        first = next((n for n, word in enumerate(phrase) if word not in known.fillers), 0)
        end = next((n for n, w in enumerate(phrase) if w in LINKS and n > first), len(phrase))
        plain: list[str] = []
        terms, place = list[range](), 0
        while place < len(phrase):
            length = next((n for n in (3, 2, 1) if phrase[place : place + n] in known.terms), 0)
            part = phrase[place : place + max(length, 1)]
            if length:
                plain += known.terms[part]
                terms += [range(place, place + len(part))] * (place < end)
            elif part[0] in known.plain or part[0] in LINKS:
                plain += part
            place += len(part)
        firm = [span for span in terms if len(span) > 1 or phrase[span[0]] not in known.forms]
        content = [n for n, w in enumerate(phrase) if w in self.rows and w not in COLOUR_WORDS]
        head = [n for n in content if n < end]
        new = [n for n in head if phrase[n] not in known.plain]
        trust = 1.0 if firm or not new else MINOR_SHARE * bool(terms)
        nouns = [n for n in head if phrase[n] not in known.forms] or head
        shares = {phrase[n]: QUALIFIER_SHARE if n in nouns else MINOR_SHARE for n in content}
        shares |= {phrase[n]: 1.0 for n in nouns[-1:]}
        for term in (phrase[span.start : span.stop] for span in firm):
            if known.terms[term] != term:  # A reading has the last word on its term.
                plain = [word for word in plain if word not in ("wall", "floor", "mat")] or plain
                shares |= dict.fromkeys(shares.keys() & set(term), 0.0)
        # The base's encoder has the colour of the last material, and of nothing before it.
        last = (firm or [range(0)])[-1]
        tints = [n for n in head if (n in new or phrase[n] in known.colours) and n not in last]
        hues = tuple(word for word in phrase[:end] if word in colours.PALETTE)
        is_coloured = bool(hues) or any(phrase[n].endswith("ish") for n in tints)
        return Parsed(
            shares,
            tuple(plain),
            trust,
            tuple(phrase[n] for n in tints),
            hues,
            sum(colours.SHADES.get(word, 0) for word in phrase[:end]),
            is_coloured and VIVID.isdisjoint(phrase),
        )

    def _literal(self, captions: list[Words]) -> Tensor:
        """Each word's TF-IDF in each caption. Bare "steel" is not "diamond plate steel"."""
        found = torch.zeros(len(self.rows), len(captions))
        for number, caption in enumerate(captions):
            found[[self.rows[word] for word in self.parse(caption).shares], number] = 1
        rarity = (len(captions) / found.sum(dim=1, keepdim=True).clamp(min=1)).log()
        return normalize(found * rarity, dim=0)

    def _choose(self, votes: Tensor) -> Tensor:
        return (votes / TEMPERATURE).softmax(dim=1)

    def _summed(self, parsed: list[Parsed], table: Tensor) -> Tensor:
        rows = torch.tensor(
            [self.rows[w] for each in parsed for w in each.shares], dtype=torch.long
        )
        shares = torch.tensor([share for each in parsed for share in each.shares.values()])
        starts = torch.tensor([0, *(len(each.shares) for each in parsed[:-1])]).cumsum(dim=0)
        return embedding_bag(rows, table, starts, mode="sum", per_sample_weights=shares)

    def _painted(self, parsed: list[Parsed], usual: Tensor) -> Tensor:
        """A colour's name comes first, and then the word that most has a colour of its own."""
        painted, own, strengths = usual.numpy().copy(), self.colours.numpy(), self.strengths.numpy()
        palette = {word: colours.named(word) for word in colours.PALETTE}
        for number, each in enumerate(parsed):
            if each.trust == 1 and (each.hues or not each.tints):
                continue
            if each.hues:
                hue = np.mean([palette[word] for word in each.hues], axis=0)
                painted[number] = colours.shade(hue, np.clip(each.shade, -0.6, 0.6))
            elif each.tints:
                rows = [self.rows[word] for word in each.tints]
                weights = strengths[rows] ** 4 * 0.4 ** np.arange(len(rows)) + 1e-6
                tint = colours.shade(weights @ own[rows] / weights.sum(), each.shade)
                share = max(strengths[rows].max(), 0.7 * (each.trust < 1))
                painted[number] += share * (tint - painted[number])
        return torch.from_numpy(painted)

    def _fit_colours(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """Each word's usual colour in Lab, and from 0 to 1 how surely it has one."""
        known = self.vocabulary
        told = known.colours | {word: colours.named(word) for word in colours.PALETTE}
        coloured = [self.rows[word] for word in told]
        colourless = sorted(self.rows[word] for word in known.colourless - known.fillers)
        labs = torch.from_numpy(np.stack(list(told.values())))
        swatches = labs.unique(dim=0)
        nearness = (-((torch.cdist(labs, swatches) / SWATCH_RADIUS) ** 2) / 2).exp()
        weights = (_regress(vectors, coloured, nearness) / SWATCH_TEMPERATURE).softmax(dim=1)
        guessed = weights @ swatches
        guessed[coloured] = labs
        truth = torch.tensor([1.0] * len(coloured) + [0.0] * len(colourless))
        sure = _regress(vectors, coloured + colourless, truth[:, None])[:, 0]
        sure = ((sure - 0.35) / 0.3).clamp(0, 1)
        sure[coloured + colourless] = truth
        return guessed, sure


def _regress(vectors: Tensor, rows: list[int], values: Tensor) -> Tensor:
    """For all the unit vectors, from the values at some rows."""
    kernel, mean = (KERNEL_GAIN * (vectors @ vectors[rows].T - 1)).exp(), values.mean(dim=0)
    weights: Tensor = torch.linalg.solve(kernel[rows] + RIDGE * torch.eye(len(rows)), values - mean)
    return kernel @ weights + mean
