"""Profiles: which of the planner's stages are on. Plain data."""

from collections.abc import Mapping

import msgspec

from middleout.config.section import Section


class Profile(Section, frozen=True):
    """None takes the value from `base`."""

    base: str = "middle-out"
    drop: bool | None = None
    keep_task: bool | None = None
    cut_in_turn: bool | None = None
    grid: bool | None = None
    clip: bool | None = None
    limit_messages: bool | None = None
    strip_signed_thinking: bool | None = None


BUILTIN_PROFILES = {
    "off": Profile(drop=False),
    "middle-out": Profile(drop=True),
    "agent": Profile(
        keep_task=True,
        cut_in_turn=True,
        grid=True,
        clip=True,
        limit_messages=True,
        strip_signed_thinking=True,
    ),
}


def resolve_profiles(own: Mapping[str, Profile]) -> dict[str, Profile]:
    """Every profile with its bases' values filled in. Bases must exist and form no cycle."""
    defined = {**BUILTIN_PROFILES, **own}

    def stated(name: str) -> dict[str, object]:
        profile = defined[name]
        values = {k: v for k, v in msgspec.structs.asdict(profile).items() if v is not None}
        return values if name == profile.base else stated(profile.base) | values

    return {name: msgspec.structs.replace(defined[name], **stated(name)) for name in defined}
