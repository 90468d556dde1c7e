"""What is known of a request besides its body."""

from msgspec import Struct

from middleout.fit.needs import Supplies

NOTHING_SUPPLIED = Supplies()


class Caller(Struct, frozen=True):
    backends: frozenset[str] | None = None
    """The backends that the request may reach; None means all."""
    route: str = ""
    """The name that Envoy gives the route, for the operator's rules."""
    choice: str = ""
    """The client's `x-middle-out` header."""
    tenant: str = ""
    """Caches are kept apart by this, and without one nothing is stored."""
    supplies: Supplies = NOTHING_SUPPLIED


ANYONE = Caller()
