"""The last resort: take the middle out of the largest tool results."""

from middleout.chat.message import RESULT
from middleout.chat.texts import RawMessage
from middleout.engines.marker import left_out
from middleout.tokens.ledger import Ledger

_ATTEMPTS = 5
_AIM = 0.98  # text isn't evenly dense, so aim a little under
_SHORTEST_CLIP = 64  # bytes; the marker itself is half of that


def clip_results(ledger: Ledger, among: range, excess: int) -> bool:
    """Save `excess` tokens, if that is possible, by cutting the largest results to one size."""
    results = sorted((i for i in among if ledger.roles[i] == RESULT), key=ledger.tokens)
    room = sum(map(ledger.tokens, results)) - excess
    if room <= 0:
        return False
    for done, index in enumerate(results):
        share = room // (len(results) - done)
        if ledger.tokens(index) > share:
            _clip_to(ledger, index, share)
        room -= ledger.tokens(index)
    return room >= 0


def _clip_to(ledger: Ledger, index: int, most: int) -> None:
    message = RawMessage(ledger.current(index))
    spans = message.text_spans()
    best = _clipped(message, spans, 0)
    floor = best_size = ledger.measure(best)
    whole = size = ledger.tokens(index)
    fraction = 1.0
    for _ in range(_ATTEMPTS if floor < most else 0):
        fraction = min(1.0, fraction * _AIM * (most - floor) / max(1, size - floor))
        attempt = _clipped(message, spans, fraction)
        size = ledger.measure(attempt)
        if best_size < size <= most:
            best, best_size = attempt, size
        if best_size > most * _AIM**2:
            break
    if best_size < whole:
        ledger.replace(index, best, best_size, ledger.key_of(best))


def _clipped(message: RawMessage, spans: list[slice], fraction: float) -> bytes:
    """The message with `fraction` of each text kept, half at either end."""
    changes = []
    for span in spans:
        side = int((span.stop - span.start) * fraction / 2)
        start = message.boundary(span.start, span.start + side)
        middle = slice(start, message.boundary(start, span.stop - side))
        if middle.stop - middle.start >= _SHORTEST_CLIP:
            changes.append((middle, f"\n{left_out(len(message.text(middle)), 'character')}\n"))
    return message.with_spans(changes)
