"""What is stored for a tenant."""

import logging

import msgspec

from middleout.admin.host import Host
from middleout.admin.operations.arguments import Arguments
from middleout.admin.tools import RefusalError
from middleout.logs import log
from middleout.store.interface import is_tenant


class OfTenant(Arguments):
    tenant: str

    def __post_init__(self) -> None:
        if not is_tenant(self.tenant):
            raise ValueError("not a tenant's name")


class RawOutputQuery(OfTenant):
    key: str


class RawOutputEntry(msgspec.Struct):
    key: str
    characters: int
    expires_at: float
    first_line: str


class RawOutput(msgspec.Struct):
    text: str


class Cleared(msgspec.Struct):
    removed: int


def list_raw_outputs(host: Host, asked: OfTenant) -> list[RawOutputEntry]:
    """The outputs that `rtk` filtered under a profile with `retain_raw_output`, newest first."""
    entries = [
        RawOutputEntry(
            item.key, len(item.text), item.expires_at, item.text[:100].partition("\n")[0]
        )
        for item in host.state.store.items(asked.tenant)
        if item.kind == "raw"
    ]
    return sorted(entries, key=lambda entry: -entry.expires_at)


def get_raw_output(host: Host, asked: RawOutputQuery) -> RawOutput:
    """One output as it was before filtering, with secrets redacted."""
    if (text := host.state.store.get(asked.tenant, "raw", asked.key)) is None:
        raise RefusalError(404, "that tenant has no such output")
    return RawOutput(text)


def clear_tenant(host: Host, asked: OfTenant) -> Cleared:
    """Remove a tenant's summaries, blocks and raw outputs. A running job can't write one back."""
    removed = host.state.store.clear(asked.tenant)
    log(logging.INFO, "tenant_cleared", removed=removed)
    return Cleared(removed)
