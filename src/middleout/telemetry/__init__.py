"""Logs and metrics. Neither ever holds prompt text or credentials."""
