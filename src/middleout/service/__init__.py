"""The running processor: wiring, reloads and shutdown."""
