"""Patches the HTTP clients that no SDK needs: requests, urllib.request and aiohttp."""
