"""Snapshots and declarations: what they hold, how they compare, and how they change."""

SUFFIX = "prefixsnap"
