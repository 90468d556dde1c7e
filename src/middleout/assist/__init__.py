"""The steps that need the store or a model. The core asks for them, and the edge runs them."""
