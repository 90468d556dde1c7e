"""Every setting, with its type, bounds and default. Plain data: the core may import this."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

Address = Annotated[str, Meta(pattern=r"^(unix:.+|[^\s/]+:\d{1,5})$")]
TcpAddress = Annotated[str, Meta(pattern=r"^[^\s/]+:\d{1,5}$")]
Count = Annotated[int, Meta(ge=0, le=1_000_000_000)]
Positive = Annotated[int, Meta(ge=1, le=1_000_000_000)]
ImageFormula = Literal[
    "openai-tiles", "openai-patches", "openai-patches-nano", "anthropic", "gemini", "qwen"
]

MAX_BODY_BYTES = 256 << 20


class Section(
    msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True
):
    pass


class Listen(Section, frozen=True):
    grpc: Address = "127.0.0.1:9002"
    admin: TcpAddress = "127.0.0.1:9003"


class MiddleOut(Section, frozen=True):
    enabled: bool = False
    default_output_reserve: Annotated[int, Meta(ge=0, le=1_000_000)] = 1024
    profile: Literal["middle-out"] = "middle-out"
    paths: tuple[Annotated[str, Meta(pattern=r"^/[^?\s]*$")], ...] = ()
    max_body_bytes: Annotated[int, Meta(ge=1, le=MAX_BODY_BYTES)] = 32 << 20
    cached_messages: Annotated[int, Meta(ge=1_000, le=100_000_000)] = 200_000


class Proxy(Section, frozen=True):
    middle_out: MiddleOut = MiddleOut()


class ModelLimits(Section, frozen=True):
    """What one source says of a model. None leaves a fact to the next source."""

    context_window: Count | None = None
    max_input_tokens: Positive | None = None
    tokenizer: Literal["o200k_base", "cl100k_base"] | None = None
    images: ImageFormula | None = None


class Limits(Section, frozen=True):
    models: dict[str, ModelLimits] = {}


class Log(Section, frozen=True):
    level: Literal["debug", "info", "warning", "error"] = "info"


class Config(Section, frozen=True):
    listen: Listen = Listen()
    proxy: Proxy = Proxy()
    limits: Limits = Limits()
    log: Log = Log()
