"""A model of the provider's cache, and of the conversations that use it."""
