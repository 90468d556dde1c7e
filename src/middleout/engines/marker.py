"""The one way in which engines say that something is gone."""


def left_out(count: int, unit: str, note: str = "") -> str:
    """For example `[12 lines left out]`. `unit` is singular, and takes an s."""
    return f"[{count} {unit}{'s' * (count != 1)} left out{': ' * bool(note)}{note}]"
