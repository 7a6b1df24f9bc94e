"""The hash recipe: all that decides a stored hash, once a request has been read."""
