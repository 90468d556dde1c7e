"""A bound on the request bytes that a worker holds at once. Only the event loop touches it."""

from msgspec import Struct


class Capacity(Struct):
    limit: int
    used: int = 0


class Lease(Struct):
    """One request's share."""

    capacity: Capacity
    size: int = 0

    def grow_to(self, size: int) -> bool:
        """False if there is no room. A request that is alone always has room."""
        others = self.capacity.used - self.size
        if size > self.size:
            if others and others + size > self.capacity.limit:
                return False
            self.capacity.used, self.size = others + size, size
        return True

    def shrink_to(self, size: int) -> None:
        if size < self.size:
            self.capacity.used -= self.size - size
            self.size = size
