"""A stand-in provider that answers LLM calls which would otherwise reach the network."""

from prefix_snapshot._offline.stand_in import StandIn, refusals, rejections
from prefix_snapshot._offline.switch import Offline

__all__ = ["Offline", "StandIn", "refusals", "rejections"]
