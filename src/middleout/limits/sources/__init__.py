"""Where limits come from. Everything here does I/O, and only ever in the background."""
