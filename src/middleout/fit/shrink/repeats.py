"""`session-dedup` over one grid cell, without going over the whole cell again on every turn."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass

from middleout.chat.message import decode_message
from middleout.chat.texts import RawMessage
from middleout.engines.context import Context, Kind
from middleout.engines.output.dedup import SessionDedup
from middleout.engines.pipeline import Status
from middleout.fit.rewrites import Draft, Rewrite, Rewrites
from middleout.fit.shrink.reading import Reading

_Output = tuple[int, int, str, Context]
"""A message's index, and a text's place in it, with that text and its context."""

_NEW_MESSAGES_SOUGHT = 12  # how far back to look for this cell as the turn before left it


@dataclass(frozen=True, slots=True)
class _Cell:
    rewrites: tuple[tuple[int, Rewrite], ...] = ()
    """By offset in the cell."""
    signatures: tuple[bytes, ...] = ()
    """For each output, the hashes of the runs of lines that are long enough to refer to."""


class Repeats:
    def __init__(self, engine: SessionDedup, rewrites: Rewrites, reading: Reading) -> None:
        self._engine = engine
        self._rewrites, self._ledger = rewrites, rewrites.ledger
        self._reading = reading

    def find(self, cell: range, tag: int) -> list[tuple[int, Rewrite]]:
        """The cell's messages that can refer to earlier ones, by index."""
        keys = tuple(self._ledger.keys[cell.start : cell.stop])
        [tag] = self._reading.keys(cell[:1], tag)
        known = self._rewrites.recent(hash((tag, keys))) or self._work_out(cell, keys, tag)
        return [(cell.start + offset, rewrite) for offset, rewrite in known.rewrites]

    def spelled_out(self, most_chars: int) -> dict[int, bytes]:
        """The messages that hold references, with the text put back."""
        if not self._engine.has_reference(self._ledger.request.body):
            return {}
        outputs = self._all_outputs(range(len(self._ledger.roles)))
        texts = self._engine.undo((text for _, _, text, _ in outputs), most_chars)
        return self._edited(outputs, texts)

    def _work_out(self, cell: range, keys: tuple[int, ...], tag: int) -> _Cell:
        known, size = _Cell(), 0
        for end in range(len(keys), max(0, len(keys) - _NEW_MESSAGES_SOUGHT), -1):
            if found := self._rewrites.recall(hash((tag, keys[:end]))):
                known, size = found, end
                break
        if size < len(keys):
            known = self._extended(known, cell, size)
        weight = 8 * len(known.signatures) + sum(len(r.message) for _, r in known.rewrites)
        weight += sum(map(len, known.signatures)) // (_NEW_MESSAGES_SOUGHT if size else 1)
        self._rewrites.remember(hash((tag, keys)), known, weight)
        return known

    def _extended(self, known: _Cell, cell: range, size: int) -> _Cell:
        signatures, seen, may_repeat = list(known.signatures), set[int](), False
        earlier = memoryview(b"".join(signatures)).cast("q")
        for index in cell[size:]:
            for _, text, context in self._outputs(index):
                runs = self._engine.signatures(text)
                distinct = set(runs)
                is_new = len(distinct) == len(runs) and distinct.isdisjoint(seen)
                if not (may_repeat or (is_new and distinct.isdisjoint(earlier))):
                    may_repeat = self._engine.may_replace(text, context)
                seen.update(runs)
                signatures.append(array("q", runs).tobytes())
        return _Cell(self._replace_all(cell) if may_repeat else known.rewrites, tuple(signatures))

    def _replace_all(self, cell: range) -> tuple[tuple[int, Rewrite], ...]:
        outputs, found = self._all_outputs(cell), []
        texts = self._engine.run_cell((text, context) for _, _, text, context in outputs)
        for index, edited in self._edited(outputs, texts).items():
            if (saved := self._ledger.tokens(index) - self._ledger.measure(edited)) > 0:
                self._ledger.work.count_run(self._engine.id, Status.SAVED)
                draft = Draft(edited, ((self._engine.id, saved),))
                found.append((index - cell.start, self._rewrites.finish(draft)))
        return tuple(found)

    def _edited(self, outputs: list[_Output], texts: Sequence[str | None]) -> dict[int, bytes]:
        changes: dict[int, dict[int, str]] = {}
        for (index, place, before, _), after in zip(outputs, texts, strict=True):
            if after is not None and after != before:
                changes.setdefault(index, {})[place] = after
        return {i: RawMessage(self._ledger.current(i)).with_texts(c) for i, c in changes.items()}

    def _all_outputs(self, indices: range) -> list[_Output]:
        return [(index, *output) for index in indices for output in self._outputs(index)]

    def _outputs(self, index: int) -> list[tuple[int, str, Context]]:
        raw = self._ledger.current(index)
        is_long = len(raw) >= self._engine.settings.min_chars or self._engine.has_reference(raw)
        context = is_long and self._reading.context(index)
        if not context or context.kind is not Kind.OUTPUT:
            return []
        self._ledger.work.spend(len(raw) // 4)
        return [(place, text, context) for place, text in enumerate(decode_message(raw).texts)]
