"""`middleout.compress`: engines on one text, outside any request."""

from collections.abc import Iterable
from typing import Any

from middleout.engines.context import Context, Kind
from middleout.engines.contract import Engine, PartsEngine
from middleout.engines.errors import EngineError
from middleout.engines.exact import looks_printed
from middleout.engines.formats import is_data, is_snapshot
from middleout.engines.library import BUILT_IN, Library
from middleout.engines.pipeline import Compressed, Pipeline
from middleout.engines.registry import build_engine
from middleout.tokens.vocabulary import load_encoding

DEFAULT_ENGINES = ("lite", "headroom")  # they lose no fact


def compress(
    text: str,
    engines: Iterable[str | Engine[Any]] = DEFAULT_ENGINES,
    command: str | None = None,
    *,
    kind: Kind | str | None = None,
    library: Library = BUILT_IN,
) -> Compressed:
    """Run `engines` in order: ids for their default settings, or engines already built.

    `command` is the shell command that printed the text. `kind` is "output" or "prose", and is
    worked out if not given. Tokens are counted with `o200k_base`.
    """
    named = [engines] if isinstance(engines, str) else engines
    built = [build_engine(e, library=library) if isinstance(e, str) else e for e in named]
    for engine in built:
        if isinstance(engine, PartsEngine):
            raise EngineError(f"{engine.id}: gives content parts, not text; name it in a profile")
    if kind is None:
        kind = Kind.OUTPUT if command else _guess_kind(text, built, library)
    count = load_encoding("o200k_base")
    return Pipeline(built).run(text, Context(Kind(kind), command), count, count(text))


def _guess_kind(text: str, engines: list[Engine[Any]], library: Library) -> Kind:
    wanted = {engine.takes for engine in engines}
    if len(wanted) == 1:
        return wanted.pop()
    if is_data(text) or is_snapshot(text) or looks_printed(text):
        return Kind.OUTPUT
    return Kind.PROSE if library.languages.detect(text) else Kind.OUTPUT
