"""Well-known hosted models and families. Any other source overrides a row here."""

from middleout.config.schema import ImageFormula, ModelLimits


def _openai(
    window: int, images: ImageFormula = "openai-tiles", max_input: int | None = None
) -> ModelLimits:
    return ModelLimits(window, max_input_tokens=max_input, tokenizer="o200k_base", images=images)


def _older_openai(window: int) -> ModelLimits:
    return ModelLimits(window, tokenizer="cl100k_base", images="openai-tiles")


_OPENAI = {
    "gpt-3.5-turbo": _older_openai(16_385),
    "gpt-3.5-turbo-0125": _older_openai(16_385),
    "gpt-4": _older_openai(8_192),
    "gpt-4-0613": _older_openai(8_192),
    "gpt-4-1106-preview": _older_openai(128_000),
    "gpt-4-0125-preview": _older_openai(128_000),
    "gpt-4-turbo": _older_openai(128_000),
    "gpt-4o": _openai(128_000),
    "gpt-4o-mini": _openai(128_000),
    "gpt-4.1": _openai(1_047_576),
    "gpt-4.1-mini": _openai(1_047_576, "openai-patches"),
    "gpt-4.1-nano": _openai(1_047_576, "openai-patches-nano"),
    "gpt-5": _openai(400_000, max_input=272_000),
    "gpt-5.1": _openai(400_000, max_input=272_000),
    "gpt-5-mini": _openai(400_000, "openai-patches", 272_000),
    "gpt-5-nano": _openai(400_000, "openai-patches-nano", 272_000),
    "o1": _openai(200_000),
    "o3": _openai(200_000),
    "o3-mini": _openai(200_000),
    "o4-mini": _openai(200_000, "openai-patches-nano"),
}

BUILTIN_MODELS: dict[str, ModelLimits] = {
    **_OPENAI,
    **{f"{name}-20*": limits for name, limits in _OPENAI.items()},  # dated snapshots
    **{f"openai/{name}": limits for name, limits in _OPENAI.items()},
    "claude-sonnet-4-20*": ModelLimits(200_000),
    "claude-opus-4-20*": ModelLimits(200_000),
    "claude-3*": ModelLimits(200_000),
    "claude-haiku-4-5*": ModelLimits(200_000),
    "claude-sonnet-4-5*": ModelLimits(200_000),
    "claude-opus-4-1*": ModelLimits(200_000),
    "claude-opus-4-5*": ModelLimits(200_000),
    "gemini-2.5-pro": ModelLimits(1_048_576),
    "gemini-2.5-flash": ModelLimits(1_048_576),
    "gemini-2.5-flash-lite": ModelLimits(1_048_576),
}

_USER_FIRST = ModelLimits(user_first=True)
_MISTRAL = "mistral", "mixtral", "ministral", "codestral", "devstral", "magistral", "pixtral"
_BEDROCK = "bedrock", "anthropic.claude", "amazon.nova", "amazon.titan", "meta.llama"

FAMILIES: dict[str, ModelLimits] = {
    **{f"*{name}*": _USER_FIRST for name in ("gemma", *_MISTRAL, *_BEDROCK)},
    "*gemini*": ModelLimits(user_first=True, images="gemini"),
    # Since version 5.1 a thinking block's signature covers all that came before it.
    "*claude*": ModelLimits(images="anthropic", signed_thinking=True),
    **{f"*claude-{old}*": ModelLimits(signed_thinking=False) for old in ("3", "*-4")},
    "*qwen*": ModelLimits(images="qwen"),
    **{f"*gpt-{name}*": ModelLimits(tokenizer="o200k_base") for name in ("4o", "4.1", "5")},
}
"""Matched against `provider/model` in lower case."""
