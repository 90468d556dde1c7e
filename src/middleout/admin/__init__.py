"""The admin port: health, metrics, the API, MCP and the dashboard."""
