"""`middleout fit`"""

import sys
from argparse import Namespace

from middleout.api import Fitter, load_config
from middleout.cli.common import print_table, printable, read_text
from middleout.config.derive import with_profile_forced, with_settings
from middleout.fit.caller import Caller
from middleout.fit.explain import Explanation, MessageFate, explain
from middleout.fit.result import FitResult, Outcome

_REASONS = {
    Outcome.FITS: "it is within the target",
    Outcome.UNFITTABLE: "what must be kept is itself over the target",
    Outcome.DISABLED: "proxy.middle_out.enabled is false in the config",
    Outcome.NOT_REQUESTED: 'the request lacks "transforms": ["middle-out"], or opts out',
    Outcome.EXCLUDED: "its model is in proxy.middle_out.exclusions",
    Outcome.UNKNOWN_MODEL: "no window is known for its model; add it under limits.models",
    Outcome.NO_ROOM: "the output reserve (max_tokens) takes the whole window",
    Outcome.TOO_LARGE: "it is over proxy.middle_out.max_body_bytes",
}


def run(arguments: Namespace) -> None:
    config, body = load_config(arguments.config), read_text(arguments.request).encode()
    if arguments.profile:
        config = with_profile_forced(config, arguments.profile)
    fitter = Fitter(config if arguments.config else with_settings(config, enabled=True))
    caller = Caller(
        backends=frozenset(arguments.backends.split(",")) if arguments.backends else None
    )
    if arguments.explain:
        _print_explanation(explain(fitter, body, caller))
    else:
        result = fitter.fit(body, caller)
        sys.stdout.buffer.write(result.body)
        sys.stdout.flush()
        print("\n" * sys.stdout.isatty() + _summary(result), file=sys.stderr)


def _summary(result: FitResult) -> str:
    if result.would:
        return f"untouched (shadow); otherwise {_summary(result.would)}"
    steps = f" steps={','.join(result.steps)}" if result.steps else ""
    if result.fallback:
        return f"fallback: model={result.fallback.name}{steps}"
    if result.is_fitted or result.outcome is Outcome.REJECTED:
        figures = " ".join(f"{name}={value}" for name, value in result.figures.items())
        return f"{result.outcome}: {figures}{steps}"
    state = "directive removed" if result.changed else "untouched"
    return printable(f"{state} ({result.outcome}): {result.detail or _REASONS[result.outcome]}")


def _fate(message: MessageFate) -> str:
    is_rewritten = message.tokens_after not in (0, message.tokens)
    return f"{message.fate} to {message.tokens_after:,}" if is_rewritten else message.fate


def _print_explanation(story: Explanation) -> None:
    result = story.result
    if story.messages:
        rows = [(m.index, m.role, m.tokens, _fate(m), m.preview) for m in story.messages]
        rest = "", "", story.preamble, "kept", "(tools, schemas and the reply's opening)"
        print_table(("#", "role", "tokens", "fate", "text"), [*rows, rest])
        print(f"\ninput:  {story.tokens_before:,} tokens ({story.tier})")
    if result.context_window:
        window, target = result.context_window, result.target_input_tokens
        print(f"target: {target:,} of {printable(result.model)}'s {window:,}")
    for engine, tokens in (result.would or result).savings.items():
        print(f"saved:  {tokens:,} by {engine}")
    print(_summary(result))
