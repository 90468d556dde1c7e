"""Make chat requests fit a model's context window."""

from middleout.chat.errors import UnreadableRequestError
from middleout.config.load import ConfigError, load_config
from middleout.fit.fitter import Fitter
from middleout.fit.result import FitResult, Outcome

__all__ = ["ConfigError", "FitResult", "Fitter", "Outcome", "UnreadableRequestError", "load_config"]
