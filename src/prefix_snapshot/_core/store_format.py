"""The number of the store's format, which also picks how requests are read and hashed."""

STORE_FORMAT = 2
