"""`lite`: remove what carries no fact."""

import re

from middleout.engines.context import Context, Kind
from middleout.engines.contract import Engine, EngineSettings
from middleout.engines.exact import quotes_files
from middleout.engines.formats import is_table, minify_json
from middleout.engines.output.terminal import final_screen, strip_escapes

_BLANK_RUN = re.compile(r"\n\n\n+")


class Lite(Engine[EngineSettings]):
    id = "lite"
    takes = Kind.OUTPUT
    is_quick = True

    def run(self, text: str, context: Context) -> str:
        if minified := minify_json(text):
            return minified
        if is_table(text):
            return text  # a trailing tab is an empty cell
        if quotes_files(text, context):
            return strip_escapes(text)
        lines = final_screen(text).split("\n")
        tidy = _BLANK_RUN.sub("\n\n", "\n".join([line.rstrip(" \t") for line in lines]))
        return minify_json(tidy) or tidy  # it may have been JSON in colour
