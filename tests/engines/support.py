"""Shorthand for running engines in tests."""

from hypothesis import settings

from middleout.engines.context import Context, Kind
from middleout.engines.registry import build_engine

OUTPUT = Context(Kind.OUTPUT)
PROSE = Context(Kind.PROSE)

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def run(engine_id, text, command=None, **engine_settings):
    """The engine's own result, before the pipeline judges it."""
    engine = build_engine(engine_id, engine_settings)
    return engine.run(text, Context(engine.takes, command))


def word(number):
    """A different word for each number, so that lines differ in more than their digits."""
    return "".join(chr(ord("a") + int(digit)) for digit in str(number))


def chatter(count, start=0):
    return "".join(f"INFO worker handled job {word(n)}\n" for n in range(start, start + count))
