"""Ask an LLMLingua-2 model how much each word is worth keeping."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache
from pathlib import Path
from threading import Lock

from tokenizers import Tokenizer

from middleout.assist.llmlingua.bert import Bert
from middleout.limits.sources.tokenizers import model_folder

# Data only: no pickle is opened, and no code that comes with a model is run.
FILES = ("tokenizer.json", "config.json", "model.safetensors")

_KEEP = 1  # the label
_loading = Lock()

Window = dict[int, list[int]]
"""The token ids of neighbouring words, by each word's index."""


class Scorer:
    def __init__(self, tokenizer_file: Path, config_file: Path, weights_file: Path) -> None:
        self._tokenizer = Tokenizer.from_file(str(tokenizer_file)).compile()
        self._bert = Bert(config_file, weights_file)
        self._opening, self._closing = self._tokenizer.encode("", padding=None).ids

    def score(self, words: Sequence[str], wanted: Collection[int]) -> dict[int, float]:
        """The chance that each wanted word should stay. The other words are their context."""
        scores: dict[int, float] = {}
        for window in self._windows(words):
            if any(index in wanted for index in window):
                scores |= {index: score for index, score in self._read(window) if index in wanted}
        return scores

    def _read(self, window: Window) -> Iterator[tuple[int, float]]:
        ids = [token for tokens in window.values() for token in tokens]
        chances = self._bert.classify([self._opening, *ids, self._closing])[1:, _KEEP]
        for index, tokens in window.items():
            yield index, float(chances[: len(tokens)].mean())
            chances = chances[len(tokens) :]

    def _windows(self, words: Sequence[str]) -> Iterator[Window]:
        room = self._bert.max_tokens - 2
        window: Window = {}
        size = 0
        for index, word in enumerate(words):
            tokens = self._tokens(word)[:room]
            if size + len(tokens) > room:
                yield window
                window, size = {}, 0
            if tokens:
                window[index] = tokens
                size += len(tokens)
        yield window

    def _tokens(self, word: str) -> list[int]:
        # BERT splits at blanks first, so a word has the same tokens alone as in its text.
        encoding = self._tokenizer.encode(
            word, add_special_tokens=False, encode_special_tokens=True, padding=None
        )
        return list(encoding.ids)


def load_scorer(model: str) -> Scorer:
    """From a folder, or by `owner/name[@revision]`. All profiles and threads share one copy."""
    with _loading:
        return _load(model)


@cache
def _load(model: str) -> Scorer:
    folder = model_folder(model, FILES)
    return Scorer(*(folder / file for file in FILES))
