"""`session-dedup` over one grid cell, without going over the whole cell again on every turn."""

from array import array
from dataclasses import dataclass

from middleout.chat.texts import RawMessage
from middleout.engines.context import Context, Kind
from middleout.engines.output.dedup import SessionDedup
from middleout.engines.pipeline import Status
from middleout.fit.rewrites import Draft, Rewrite, Rewrites
from middleout.fit.shrink.reading import Reading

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
        keys = self._ledger.keys[cell.start : cell.stop]
        [tag] = self._reading.keys(cell[:1], tag)
        known, size = _Cell(), 0
        for end in range(len(keys), max(0, len(keys) - _NEW_MESSAGES_SOUGHT), -1):
            if found := self._rewrites.recall(hash((tag, *keys[:end]))):
                known, size = found, end
                break
        if size < len(keys):
            known = self._extended(known, cell, size)
        weight = 8 * len(known.signatures) + sum(len(r.message) for _, r in known.rewrites)
        weight += sum(map(len, known.signatures)) // (_NEW_MESSAGES_SOUGHT if size else 1)
        self._rewrites.remember(hash((tag, *keys)), known, weight)
        return [(cell.start + offset, rewrite) for offset, rewrite in known.rewrites]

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
        outputs = [(index, *output) for index in cell for output in self._outputs(index)]
        results = self._engine.run_cell((text, context) for _, _, text, context in outputs)
        changes: dict[int, list[tuple[slice, str]]] = {}
        for (index, span, _, _), text in zip(outputs, results, strict=True):
            if text is not None:
                changes.setdefault(index, []).append((span, text))
        found = []
        for index, texts in changes.items():
            edited = RawMessage(self._ledger.current(index)).with_texts(texts)
            if (saved := self._ledger.tokens(index) - self._ledger.measure(edited)) > 0:
                self._ledger.work.count_run(self._engine.id, Status.SAVED)
                draft = Draft(edited, ((self._engine.id, saved),))
                found.append((index - cell.start, self._rewrites.finish(draft)))
        return tuple(found)

    def _outputs(self, index: int) -> list[tuple[slice, str, Context]]:
        raw = self._ledger.current(index)
        context = len(raw) >= self._engine.settings.min_chars and self._reading.context(index)
        if not context or context.kind is not Kind.OUTPUT:
            return []
        self._ledger.work.spend(len(raw) // 4)
        message = RawMessage(raw)
        return [(span, message.text(span), context) for span in message.text_spans()]
