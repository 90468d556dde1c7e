"""The `llmlingua` engine. Importing its modules needs the extra of that name."""
