"""The words of the vocabulary stage, and phrases that are made of them."""

import random
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path

from matsmith.maps.io.library import Entry
from matsmith.training.data import colours
from matsmith.training.data.phrases import LEXICON, write_phrases

DICTIONARY = Path(__file__).with_name("dictionary.txt")
VOCABULARY = Path(__file__).with_name("vocabulary.toml")
MARKS = (",", "-")
COLOUR_WORDS = colours.PALETTE.keys() | colours.SHADES.keys()

Words = tuple[str, ...]


def split(text: str) -> Words:
    return tuple(re.findall(r"[^\W\d_]+|[,-]", text.casefold()))


class Vocabulary:
    """A word is a filler, or plain (the base's encoder knows it), or new."""

    def __init__(self, sets: list[Entry], held_out: Iterable[str]) -> None:
        lexicon, told = (tomllib.loads(file.read_text("utf-8")) for file in (LEXICON, VOCABULARY))
        self.captions = [entry.caption for entry in sets]
        self.categories = [entry.category for entry in sets]
        self.fillers = {*told["fillers"].split(), *MARKS}
        self.forms = set(told["forms"].split())
        self.modifiers = set(lexicon["modifiers"].split()) - self.fillers
        self.terms = {split(t): split(t) for key in lexicon["terms"] for t in key.split(", ")}
        """Each material's name, and the words that the base's encoder is given for it."""
        self.plain = {term[0] for term in self.terms if len(term) == 1} | self.modifiers
        self.plain |= COLOUR_WORDS | set(split(" ".join(self.captions))) - self.fillers
        for key, reading in told["readings"].items():
            self.terms |= {split(term): split(reading) for term in key.split(", ")}
        self.colourless = (set(told["colourless"].split()) | self.modifiers | self.forms) - {
            word for words in told["colours"].values() for word in words.split()
        }
        self.colours = {
            word: colours.from_hex(code)
            for code, words in told["colours"].items()
            for word in words.split()
        }
        lines = DICTIONARY.read_text("utf-8").splitlines()
        listed = " ".join(line for line in lines if not line.startswith("#")).split()
        written = split(f"{lexicon['endings']} {lexicon['details']}")
        named = [word for term in self.terms for word in term]
        known = {*listed, *written, *named, *self.plain, *self.colours, *self.colourless}
        self.words = sorted(known - self.fillers)
        """All that get a vector from the teacher."""
        self.held_out = {word + ending for word in held_out for ending in ("", "s")}
        self.held_out |= {word.removesuffix("s") for word in held_out}

    def phrases(self, count: int, seed: int) -> list[Words]:
        """Familiar phrases, and others with new words. None has a word that is held out."""
        rng = random.Random(seed)
        new = [word for word in self.words if word not in self.plain]
        terms = [" ".join(term) for term in self.terms]
        coloured, colourless, modifiers, forms, fillers = map(
            sorted, (self.colours, self.colourless, self.modifiers, self.forms, self.fillers)
        )
        palette, shades = list(colours.PALETTE), list(colours.SHADES)
        familiar = [phrase.text for phrase in write_phrases(self.captions, count // 2, seed)]

        def maybe(chance: float, options: list[str]) -> str:
            return rng.choice(options) if rng.random() < chance else ""

        def word() -> str:
            return rng.choice(rng.choices([new, coloured, colourless], [6, 3, 1])[0])

        def write() -> str:
            term, hue = rng.choice(terms), maybe(0.2, palette)
            hue += f"-{rng.choice(palette)}" if hue and rng.random() < 0.2 else ""
            subject = rng.choices(
                [
                    word(),
                    f"{word()} {term}",
                    f"{word()} {word()}",
                    f"{term} {word()}",
                    f"{word()} {rng.choice(forms)}",
                    f"{rng.choice(terms)} {term}",
                    f"{word()} {rng.choice(familiar)}",
                ],
                [22, 28, 16, 10, 8, 8, 8],
            )[0]
            link = maybe(0.15, ["with", "with", "on", "in", "on a", "of", "and"])
            tail = link and f"{link} {rng.choice([word(), rng.choice(terms)])}"
            return f"{maybe(0.2, modifiers)} {maybe(0.08, shades)} {hue} {subject} {tail}"

        alone = [*self.words, *palette, *fillers]
        texts = [*familiar[: count * 2 // 5], *alone[: count // 10]]
        texts += [write() for _ in range(count - len(texts))]
        return [words for words in map(split, texts) if self.held_out.isdisjoint(words)]
