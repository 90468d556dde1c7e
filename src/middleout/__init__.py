"""Make chat requests fit a model's context window."""

from middleout.api import Fitter
from middleout.chat.errors import UnreadableRequestError
from middleout.config.load import ConfigError, load_config
from middleout.fit.caller import Caller
from middleout.fit.result import FitResult, Outcome

__all__ = [
    "Caller",
    "ConfigError",
    "FitResult",
    "Fitter",
    "Outcome",
    "UnreadableRequestError",
    "load_config",
]
