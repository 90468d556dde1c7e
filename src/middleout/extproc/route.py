"""What Envoy's own configuration tells us about a stream. A client can't set any of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from middleout.extproc.ext_proc_pb2 import ProcessingRequest
from middleout.extproc.signal import NAMESPACE
from middleout.fit.caller import Caller


@dataclass(slots=True)
class Route:
    writes_headers: bool = False
    """Envoy turns our dynamic metadata into response headers, so we needn't see the response."""
    is_upstream: bool = False
    """The filter sits behind the router, and so sees each attempt."""
    name: str = ""
    backends: str | None = None

    @classmethod
    def from_call(cls, metadata: Mapping[str, Any]) -> "Route":
        """Read the gRPC call's metadata: the filter's `initial_metadata`, or a route's."""
        return cls(
            metadata.get("x-middleout-signal") == "metadata",
            metadata.get("x-middleout-position") == "upstream",
            metadata.get("x-middleout-route", ""),
            metadata.get("x-middleout-backends"),
        )

    def caller(self, notes: Mapping[str, Any], choice: bytes) -> Caller:
        """`notes` is our namespace of the request's dynamic metadata."""
        lists = [
            _names(given) for given in (self.backends, notes.get("backends")) if given is not None
        ]
        allowed = frozenset.intersection(*lists) if lists else None
        return Caller(allowed, str(notes.get("route", self.name)), choice.decode("latin-1"))


def notes_in(message: ProcessingRequest) -> dict[str, Any]:
    namespaces = message.metadata_context.filter_metadata
    return dict(namespaces[NAMESPACE].items()) if NAMESPACE in namespaces else {}


def _names(given: Any) -> frozenset[str]:
    names = given if hasattr(given, "values") else str(given).split(",")
    return frozenset(str(name).strip() for name in names)
