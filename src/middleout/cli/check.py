"""`middleout check`"""

from argparse import Namespace

from middleout.api import load_config
from middleout.cli.common import UsageError
from middleout.limits.sources.tokenizers import problem_with


def run(arguments: Namespace) -> None:
    path = arguments.file or arguments.config
    if path is None:
        raise UsageError("name the config to check: middleout check FILE")
    config = load_config(path)
    for name in sorted(config.limits.tokenizers):
        if problem := problem_with(name):
            raise UsageError(f"{path}: limits.models: tokenizer: {problem}")
    settings = config.proxy.middle_out
    state = f"profile {settings.profile}" if settings.enabled else "fitting is not enabled"
    print(f"{path}: valid; {state}; models listed: {len(config.limits.models)}")
