"""What every engine is: an id, typed settings, and a pure function from text to text."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, TypeVar

from middleout.config.schema import Section
from middleout.engines.context import Context, Kind
from middleout.engines.library import BUILT_IN, Library


class EngineSettings(Section, frozen=True):
    """Every field has a default, and a description for the JSON Schema."""


S = TypeVar("S", bound=EngineSettings)


class Engine(ABC, Generic[S]):
    """Engines only propose. `Pipeline` decides which texts they see and which results are used."""

    id: ClassVar[str]
    takes: ClassVar[Kind]
    Settings: ClassVar[type[Any]] = EngineSettings
    by_age: ClassVar[bool] = False  # meant for old messages only
    max_chars: ClassVar[int] = 8 << 20

    def __init__(self, settings: S | None = None, library: Library = BUILT_IN) -> None:
        self.settings: S = self.Settings() if settings is None else settings
        self.library = library

    @abstractmethod
    def run(self, text: str, context: Context) -> str:
        """A shorter `text`, or `text` itself. The same arguments always give the same result."""
