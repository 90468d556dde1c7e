"""Count the tokens of messages, tools and media. The only I/O is loading a vocabulary."""
