"""What images, audio and files cost. Nothing is fetched: what can't be measured costs the most."""

import binascii
import io
import math
from collections.abc import Callable
from typing import Any

from middleout.config.schema import ImageFormula

_HEADER_CHARS = 400_000  # a JPEG's size can follow 64 KB segments of EXIF and colour profile
_SLOWEST_AUDIO_BYTES_PER_SECOND = 1_000
_FILE_BYTES_PER_TOKEN = 16


def _openai_tiles(width: float, height: float) -> float:
    scale = min(1, 2048 / max(width, height), 768 / min(width, height))
    return 85 + 170 * _cells(round(width * scale), round(height * scale), 512)


def _cells(width: float, height: float, side: int) -> int:
    return math.ceil(max(width, 1) / side) * math.ceil(max(height, 1) / side)


# formula: (tokens for a width and height, tokens at most)
_IMAGE_FORMULAS: dict[ImageFormula, tuple[Callable[[float, float], float], int]] = {
    "openai-tiles": (_openai_tiles, 1_445),
    "openai-patches": (lambda w, h: _cells(w, h, 32) * 1.62, 2_489),
    "openai-patches-nano": (lambda w, h: _cells(w, h, 32) * 2.46, 3_779),
    "anthropic": (lambda w, h: max(w * h / 750, _cells(w, h, 28)), 4_784),
    "gemini": (lambda w, h: max(1_120, 258 * _cells(w, h, 768)), 4_128),
    "qwen": (lambda w, h: max(4, _cells(w, h, 28)), 16_384),
}


def media_tokens(part: dict[str, Any], formula: ImageFormula) -> int | None:
    """The cost of a content part that carries media; None for any other part."""
    kind = part.get("type")
    if not isinstance(kind, str):
        return None
    holder = part.get(kind) or part.get("source")
    payload = _base64_in(holder)
    if kind in ("image_url", "input_image", "image"):
        low_detail = isinstance(holder, dict) and holder.get("detail") == "low"
        return 85 if low_detail and formula == "openai-tiles" else _image_tokens(payload, formula)
    if kind in ("input_audio", "audio_url") and payload:
        return math.ceil(_audio_seconds(payload) * (10 if formula.startswith("openai") else 32))
    if payload or kind in ("file", "video_url", "audio_url"):
        return max(_image_tokens("", formula), len(payload) * 3 // 4 // _FILE_BYTES_PER_TOKEN)
    return None


def _base64_in(holder: object) -> str:
    if isinstance(holder, dict):
        declared = holder.get("type") == "base64" or "format" in holder or "filename" in holder
        holder = holder.get("url") or holder.get("data") or holder.get("file_data")
        if declared and isinstance(holder, str) and ":" not in holder[:8]:
            return holder
    if isinstance(holder, str) and holder.startswith("data:"):
        return holder.partition(";base64,")[2]
    return ""


def _open(payload: str) -> io.BytesIO:
    try:
        return io.BytesIO(binascii.a2b_base64(payload + "=="))
    except ValueError:
        return io.BytesIO()


def _image_tokens(payload: str, formula: ImageFormula) -> int:
    import imagesize  # slow to import, and most requests have no image

    cost, most = _IMAGE_FORMULAS[formula]
    width, height = imagesize.get(_open(payload[:_HEADER_CHARS]))
    measured = 0 < width < 2**32 and 0 < height < 2**32
    return min(most, math.ceil(cost(width, height))) if measured else most


def _audio_seconds(payload: str) -> float:
    from tinytag import TinyTag, TinyTagException  # few requests carry audio

    longest = len(payload) * 3 / 4 / _SLOWEST_AUDIO_BYTES_PER_SECOND
    try:
        seconds = TinyTag.get(file_obj=_open(payload), tags=False).duration
    except TinyTagException:
        return longest
    # A recorder that streams leaves the length in the header at zero or at its maximum.
    return min(seconds, longest) if seconds and seconds > 0 else longest
