"""The engines that take what people and models write."""
