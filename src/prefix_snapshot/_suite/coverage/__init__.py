"""Answers "what is not guarded?": `--prefix-coverage` and `prefix_require`."""
