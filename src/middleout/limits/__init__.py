"""What each model accepts: an immutable table, and the sources that fill it."""
