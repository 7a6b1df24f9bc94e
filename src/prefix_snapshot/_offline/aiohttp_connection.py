"""An aiohttp connection that leads nowhere and already holds its reply."""

import asyncio
from types import ModuleType
from typing import Any

from prefix_snapshot._offline.wire import HttpReply


def answered_connection(aiohttp: ModuleType, connector: Any, request: Any, reply: HttpReply) -> Any:
    loop = asyncio.get_running_loop()
    protocol = aiohttp.client_proto.ResponseHandler(loop)
    protocol.connection_made(_Nowhere())
    protocol.data_received(reply.to_bytes())
    return aiohttp.connector.Connection(connector, request.connection_key, protocol, loop)


class _Nowhere(asyncio.Transport):
    def is_closing(self) -> bool:
        return False

    def _ignore(self, *args: Any, **kwargs: Any) -> None:
        pass

    write = writelines = close = abort = pause_reading = resume_reading = _ignore
