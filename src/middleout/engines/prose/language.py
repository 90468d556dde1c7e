"""Tell which pack a paragraph's language belongs to. In doubt, none."""

from collections.abc import Iterable

from middleout.engines.prose.pack import Pack

_FEWEST_MARKERS = 2
_MOST_WORDS_PER_MARKER = 25  # related languages share a stray marker or two
_LEAD_OVER_OTHERS = 4
_SAMPLE_CHARS = 2_000


class Languages:
    def __init__(self, packs: Iterable[Pack]) -> None:
        self._by_letters = []
        self._by_marker: dict[str, Pack] = {}
        shared: set[str] = set()
        for pack in packs:
            if pack.letters:
                self._by_letters.append((pack.letters.search, pack))
            shared |= pack.markers & self._by_marker.keys()
            self._by_marker |= dict.fromkeys(pack.markers, pack)
        self._markers = frozenset(self._by_marker.keys() - shared)

    def detect(self, paragraph: str) -> Pack | None:
        sample = paragraph[:_SAMPLE_CHARS]
        if not sample.isascii():
            # Such a pack's phrases are in its own script, so they can't match another's words.
            for has_letters, pack in self._by_letters:
                if has_letters(sample):
                    return pack
        words = sample.lower().split()
        votes = [self._by_marker[marker] for marker in self._markers.intersection(words)]
        if len(votes) < _FEWEST_MARKERS:
            return None
        # A tie falls short of the lead below, so the order of the set decides nothing.
        best = max(set(votes), key=votes.count)
        score = votes.count(best)
        leads = score >= _LEAD_OVER_OTHERS * (len(votes) - score)
        dense = score * _MOST_WORDS_PER_MARKER >= min(len(words), 100)
        return best if leads and dense else None
