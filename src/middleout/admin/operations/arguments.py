"""What operations' arguments have in common."""

import msgspec


class Arguments(msgspec.Struct, forbid_unknown_fields=True):
    """None."""
