"""The edits to each part of a prefix, cut to what a person can read."""
