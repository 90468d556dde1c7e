"""Split a chat request into raw messages and units, and splice it back. No I/O."""
