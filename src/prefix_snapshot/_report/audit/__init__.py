"""Renders the result of an audit as text, JSON, Markdown, HTML or metrics."""
