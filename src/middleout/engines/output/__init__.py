"""The engines that take what tools and commands print."""
