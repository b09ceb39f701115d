"""Phrases as artists type them, and the condition that each one should give."""

import random
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from matsmith.engine.models.teachers import embed_texts
from matsmith.maps.surface import Map
from matsmith.training.data import colours
from matsmith.training.data.space import Space, condition, describe
from matsmith.training.run import Run

LEXICON = Path(__file__).with_name("lexicon.toml")
# Low, so that a phrase settles on one or two sets. A small UNet makes mush of an average.
TEMPERATURE = 0.015
# Among equals, prefer a set that needs little repainting: pale veins vanish on white marble.
SAME_COLOUR_BONUS, REPAINT_PENALTY = 0.03, 0.0015


@dataclass(frozen=True)
class Phrase:
    text: str
    meaning: str
    """The text in the words of captions, which is what the teacher reads."""
    colour: str
    """The colour and shade words that apply to the whole material."""


def write_phrases(captions: list[str], count: int, seed: int) -> list[Phrase]:
    rng = random.Random(seed)
    lexicon = tomllib.loads(LEXICON.read_text("utf-8"))
    terms = [(t, meaning) for key, meaning in lexicon["terms"].items() for t in key.split(", ")]
    nouns = [term for term, _ in terms if " " not in term]
    pairs = [term for term, _ in terms if " " in term and term.split()[0] in nouns]
    modifiers = lexicon["modifiers"].split()
    endings, details = (re.split(r",\s+", lexicon[key].strip()) for key in ("endings", "details"))

    def maybe(chance: float, options: list[str]) -> str:
        return rng.choice(options) if rng.random() < chance else ""

    def write() -> Phrase:
        colour = f"{maybe(0.2, list(colours.SHADES))} {maybe(0.5, list(colours.PALETTE))}".strip()
        if rng.random() < 0.6:
            subject, meaning = rng.choice(terms)
            default = _colour_words(meaning)
            # In "garden gravel" the last noun is the material, whatever the first could mean.
            compound = f"{rng.choice(nouns)} {subject}"
            if rng.random() < 0.15 and not any(
                term in compound for term in pairs if term not in subject
            ):
                subject = compound
        else:
            caption = rng.choice(captions)
            if rng.random() < 0.3:
                return Phrase(caption, caption, _colour_words(caption))
            words = colours.without_colours(caption).split()
            subject = meaning = " ".join(w for w in words if rng.random() > 0.15) or caption
            default = ""
        before = [maybe(0.4, modifiers), maybe(0.12, modifiers)]
        detail = maybe(0.2, details)
        detail = detail and f"with {detail}"
        opening = [*before, colour] if rng.random() < 0.8 else [colour, *before]
        ending = maybe(0.15, endings)
        text = " ".join(filter(None, [maybe(0.08, ["a", "an", "the"]), *opening, subject, detail]))
        text += ending and rng.choice([" ", ", "]) + ending
        if not set(colour.split()) & colours.PALETTE.keys():
            colour = f"{colour} {default}".strip()
        return Phrase(text, " ".join(filter(None, [*before, meaning, detail])), colour)

    return [write() for _ in range(count)]


def conditions_for(phrases: list[Phrase], run: Run, space: Space) -> Tensor:
    """The style of the sets whose captions are nearest, in their colour or the one asked for."""
    texts = [describe(e) for e in run.sets] + [colours.without_colours(p.meaning) for p in phrases]
    vectors = embed_texts(run.config.conditions.text_teacher, texts, run.device)
    scores = vectors[len(run.sets) :] @ vectors[: len(run.sets)].T
    own = [(_colour_words(e.caption), space.colours[n, 0].numpy()) for n, e in enumerate(run.sets)]
    styles, labs = torch.empty(len(phrases), space.styles.shape[1]), torch.empty(len(phrases), 3)
    for asked in {phrase.colour for phrase in phrases}:
        rows = [n for n, phrase in enumerate(phrases) if phrase.colour == asked]
        same = torch.tensor([bool(_hues(asked)) and _hues(asked) == _hues(w) for w, _ in own])
        painted = torch.from_numpy(np.stack([_paint(asked, *each) for each in own]))
        change = (painted - space.colours[:, 0]).norm(dim=1)
        leaning = SAME_COLOUR_BONUS * same - REPAINT_PENALTY * change
        weights = ((scores[rows] + leaning) / TEMPERATURE).softmax(dim=1)
        styles[rows], labs[rows] = weights @ space.styles, weights @ painted
    return condition(styles, labs)


def _colour_words(caption: str) -> str:
    """Those before the first "with" or "and": white mortar does not make a white wall."""
    head = re.split(r"\b(?:with|and|on|in)\b", caption)[0]
    return " ".join(w for w in colours.words(head) if w in colours.PALETTE or w in colours.SHADES)


def _hues(words: str) -> set[str]:
    return {colours.PALETTE[word] for word in words.split() if word in colours.PALETTE}


def _paint(asked: str, own_words: str, own: Map) -> Map:
    """A set that is already called red keeps its own red, which suits its material."""
    asked_shade, own_shade = (
        sum(colours.SHADES.get(word, 0) for word in words.split()) for words in (asked, own_words)
    )
    if not _hues(asked):
        return colours.shade(own, asked_shade - own_shade) if asked_shade else own
    palette = np.mean([colours.named(w) for w in asked.split() if w in colours.PALETTE], axis=0)
    named = colours.shade(palette, asked_shade)
    if _hues(asked) != _hues(own_words):
        return named
    return (named + 2 * colours.shade(own, asked_shade - own_shade)) / 3
