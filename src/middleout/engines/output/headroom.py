"""`headroom`: write JSON's runs of similar objects as tables."""

from typing import Annotated

from msgspec import Meta

from middleout.engines.context import Context, Kind
from middleout.engines.contract import Engine, EngineSettings
from middleout.engines.formats import minify_json
from middleout.engines.output.tables import encode_tables


class HeadroomSettings(EngineSettings, frozen=True):
    min_rows: Annotated[int, Meta(ge=2, description="The fewest objects that make a table.")] = 3


class Headroom(Engine[HeadroomSettings]):
    id = "headroom"
    takes = Kind.OUTPUT
    is_quick = True
    Settings = HeadroomSettings

    def run(self, text: str, context: Context) -> str:
        minified = minify_json(text)
        return encode_tables(minified, self.settings.min_rows) if minified else text
