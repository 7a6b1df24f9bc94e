"""Renders the results of a run, and in `audit` those of an audit, for a terminal, a file or a CI job."""
