"""Changes to the descriptions in a request's `tools`."""

from dataclasses import dataclass

from middleout.chat.texts import RawTools
from middleout.engines.output.ccr import PROTOCOL_NOTE, PROTOCOL_TAG, RETRIEVE_TOOL
from middleout.engines.pipeline import Pipeline
from middleout.fit.shrink.reading import PROSE
from middleout.fit.shrink.stages import Stages
from middleout.tokens.vocabulary import CountText


@dataclass(frozen=True, slots=True)
class Tools:
    edited: bytes
    """Empty if nothing changed."""
    steps: tuple[str, ...]
    can_fetch: bool
    """The client offers the tool that fetches a stored block."""


def prepare_tools(original: bytes, stages: Stages, count: CountText) -> Tools:
    tools, changes, steps, can_fetch = RawTools(original), {}, set(), False
    pipeline = Pipeline(stages.for_tools)
    for index, name, description in tools.functions():
        # Clients put their MCP server's name before a tool's.
        if stages.keeps_blocks and name.endswith(RETRIEVE_TOOL) and not can_fetch:
            can_fetch = True
            if PROTOCOL_TAG not in description:
                changes[index] = f"{description}\n{PROTOCOL_NOTE}".lstrip()
                steps.add("ccr-note")
        elif (shorter := pipeline.run(description, PROSE, count).text) != description:
            changes[index] = shorter
            steps.add("tool-descriptions")
    edited = tools.with_descriptions(changes) if changes else b""
    return Tools(edited, tuple(sorted(steps)), can_fetch)
