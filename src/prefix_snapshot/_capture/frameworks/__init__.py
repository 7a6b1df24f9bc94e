"""Patches the model classes of agent frameworks, to capture the calls of their fake models.

A real model passes its request on to an HTTP client, and the request is recorded there instead.
"""
