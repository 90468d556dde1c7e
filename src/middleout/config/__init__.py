"""The one typed schema of settings, and reading it from a file."""
