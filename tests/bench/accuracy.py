"""How well each way of counting fits corpus conversations to a real llama.cpp server."""

import json
import statistics
from itertools import accumulate

from middleout import Fitter
from middleout.config.load import build_config
from tests.bench.report import table
from tests.support.chats import settings
from tests.support.corpus import DATA, kinds_of_text, turns_of
from tests.support.reference import fit_slowly
from tests.support.servers import Llama, model_folder

WINDOWS = 1024, 2048, 8192


def _fitters(llama, window):
    def fitter(backends=(), **model):
        limits = {"models": {"smollm2": {"context_window": window, **model}}, "backends": backends}
        return Fitter(build_config(settings(sections={"limits": limits})))

    return {
        "exact": fitter(tokenizer=str(model_folder())),
        "calibrated": fitter([llama.backend()]),
        "estimate": fitter(),
        "o200k": fitter(tokenizer="o200k_base"),
    }


def _by_bytes(request, window):
    """The body that the rule gives if every four bytes of a message's text are a token."""

    def count(body):
        return (
            sum(len(str(m.get("content") or "").encode()) for m in json.loads(body)["messages"]) / 4
        )

    sizes = accumulate(len(str(m.get("content"))) for m in reversed(request["messages"]))
    older = len(request["messages"]) - sum(size < window * 12 for size in sizes) - 8
    recent = request["messages"][:1] + request["messages"][max(1, older) :]  # spares the slow rule
    return json.dumps(
        fit_slowly({**request, "messages": recent}, window, count) or request
    ).encode()


def measure(llama, conversations, requests=300):
    """For each method, (real tokens, window, an exact fit's real tokens, estimate) a request."""
    samples, turns = {}, max(1, requests // len(conversations))
    for window in WINDOWS:
        fitters = _fitters(llama, window)
        for turn in (turn for whole in conversations for turn in turns_of(whole, turns)):
            request = {**turn, "model": "smollm2", "transforms": ["middle-out"]}
            fits = {name: f.fit(json.dumps(request).encode()) for name, f in fitters.items()}
            if fits["exact"].changed:
                best = llama.prompt_tokens(fits["exact"].body)
                bodies = {
                    name: (fit.body, fit.estimated_input_tokens)
                    for name, fit in fits.items()
                    if fit.outcome != "unfittable"
                }
                bodies["bytes ÷ 4"] = _by_bytes(request, window), None
                for name, (body, estimate) in bodies.items():
                    samples.setdefault(name, []).append(
                        (llama.prompt_tokens(body), window, best, estimate)
                    )
    return samples


def share_that_fit(samples):
    return statistics.mean(real <= window for real, window, _, _ in samples)


def share_of_exact(samples):
    return statistics.mean(real / best for real, _, best, _ in samples)


def main():
    if not DATA.is_dir():
        print("Needs the corpus.")
        return
    with Llama() as llama:
        kinds = {kind: measure(llama, group) for kind, group in kinds_of_text().items()}
    methods = list(kinds["English"])
    kinds["all"] = {m: [s for samples in kinds.values() for s in samples[m]] for m in methods}
    rows = [
        (
            kind,
            len(s["exact"]),
            *(f"{share_that_fit(s[m]):.1%} / {share_of_exact(s[m]):.0%}" for m in methods),
        )
        for kind, s in kinds.items()
    ]
    table(
        "Share that fit / tokens used, against an exact fit's", ("Text", "Requests", *methods), rows
    )
    errors = [estimate / real - 1 for real, _, _, estimate in kinds["all"]["exact"]]
    print(f"\nExact tier against the server: {min(errors):+.2%} to {max(errors):+.2%}")
    print("Found unfittable:", {m: len(errors) - len(kinds["all"][m]) for m in methods})
