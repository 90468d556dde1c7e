"""Set text as PNG pages, in the font that Pillow carries."""

import io
import re
from collections.abc import Iterator

from PIL import Image, ImageDraw, ImageFont

# The largest page that is whole 28-pixel patches and fits 768 by 1,536: that is whole tiles of
# 512 and 768 pixels, and small enough that `openai-tiles` doesn't scale it down.
WIDTH, HEIGHT = 756, 1512
# Text runs on across its line ends: a page costs the same however much of it is blank.
LINE_END, TAB = "»", "›"

_MARGIN = 4
_DRAWABLE = re.compile(r"[\t\n -~©°±·‘’“”…™]*")
_PIECE = re.compile(r"\S{1,32} ?| ")  # even 32 of the widest letter fit in a row
# Four greys keep the edges smooth, in a quarter of the bytes.
_GREYS = [level for level in (0, 85, 170, 255) for _ in "rgb"]


def can_draw(text: str) -> bool:
    return bool(_DRAWABLE.fullmatch(text))


def render(text: str, font_size: int) -> Iterator[bytes]:
    font, pitch = ImageFont.load_default(font_size), font_size + 2
    marked = text.replace("\n", f" {LINE_END} ").replace("\t", f" {TAB} ")
    rows = list(_wrap(marked, {letter: font.getlength(letter) for letter in set(marked)}))
    per_page = (HEIGHT - 2 * _MARGIN) // pitch
    for first in range(0, len(rows), per_page):
        shown = rows[first : first + per_page]
        page = Image.new("L", (WIDTH, len(shown) * pitch + 2 * _MARGIN), "white")
        pen = ImageDraw.Draw(page)
        for number, row in enumerate(shown):
            pen.text((_MARGIN, _MARGIN + number * pitch), row, "black", font)
        yield _png(page)


def _wrap(text: str, widths: dict[str, float]) -> Iterator[str]:
    start, used = 0, 0.0
    for piece in _PIECE.finditer(text):
        width = sum(widths[letter] for letter in piece[0])
        if used + width > WIDTH - 2 * _MARGIN:
            yield text[start : piece.start()]
            start, used = piece.start(), 0.0
        used += width
    yield text[start:]


def _png(page: Image.Image) -> bytes:
    indexed, file = page.point(lambda level: round(level / 85)), io.BytesIO()
    indexed.putpalette(_GREYS)
    indexed.save(file, "PNG", bits=2)
    return file.getvalue()
