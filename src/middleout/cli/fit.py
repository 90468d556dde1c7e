"""`middleout fit`"""

import sys
from argparse import Namespace

from middleout.cli.common import config_or_enabled, print_table, printable, read_text
from middleout.fit.explain import explain
from middleout.fit.fitter import Fitter
from middleout.fit.result import FitResult, Outcome

_REASONS = {
    Outcome.FITS: "it is within the target",
    Outcome.UNFITTABLE: "what must be kept is itself over the target",
    Outcome.DISABLED: "proxy.middle_out.enabled is false in the config",
    Outcome.NOT_REQUESTED: 'the request lacks "transforms": ["middle-out"]',
    Outcome.UNKNOWN_MODEL: "no window is known for its model; add it under limits.models",
    Outcome.NO_ROOM: "the output reserve (max_tokens) takes the whole window",
    Outcome.TOO_LARGE: "it is over proxy.middle_out.max_body_bytes",
}


def run(arguments: Namespace) -> None:
    fitter = Fitter(config_or_enabled(arguments.config))
    body = read_text(arguments.request).encode()
    if arguments.explain:
        _print_explanation(fitter, body)
    else:
        result = fitter.fit(body)
        sys.stdout.buffer.write(result.body)
        sys.stdout.flush()
        print("\n" * sys.stdout.isatty() + _summary(result), file=sys.stderr)


def _summary(result: FitResult) -> str:
    if result.changed:
        figures = " ".join(f"{name}={value}" for name, value in result.figures.items())
        return f"{result.outcome}: {figures}"
    return printable(f"untouched ({result.outcome}): {result.detail or _REASONS[result.outcome]}")


def _print_explanation(fitter: Fitter, body: bytes) -> None:
    story = explain(fitter, body)
    result = story.result
    if story.messages:
        rows = [(m.index, m.role, m.tokens, m.fate, m.preview) for m in story.messages]
        rest = "", "", story.preamble, "kept", "(tools, schemas and the reply's opening)"
        print_table(("#", "role", "tokens", "fate", "text"), [*rows, rest])
        print(f"\ninput:  {story.tokens_before:,} tokens")
    if result.context_window:
        window, target = result.context_window, result.target_input_tokens
        print(f"target: {target:,} of {printable(result.model)}'s {window:,}")
    print(_summary(result))
