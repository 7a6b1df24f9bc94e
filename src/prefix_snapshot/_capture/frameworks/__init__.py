"""The seams in agent frameworks, for their fake models. A real model's call is passed on, and counts at the wire."""
