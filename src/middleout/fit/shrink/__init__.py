"""The shrink stage: which engines see which messages. Imported only if a profile has any."""
