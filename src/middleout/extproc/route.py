"""What Envoy's own configuration tells us about a stream. A client can't set any of it."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Route:
    writes_headers: bool = False
    """Envoy turns our dynamic metadata into response headers, so we needn't see the response."""

    @classmethod
    def from_call(cls, metadata: Mapping[str, str | bytes]) -> "Route":
        """Read the gRPC call's metadata: the filter's `initial_metadata`."""
        return cls(writes_headers=metadata.get("x-middleout-signal") == "metadata")
