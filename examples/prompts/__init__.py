"""Prompts live in files, so that a failure can point to the line that changed."""

from pathlib import Path


def load(name: str) -> str:
    return (Path(__file__).parent / f"{name}.md").read_text(encoding="utf-8")
