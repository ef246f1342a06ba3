"""The server's process."""

import ipaddress
import socket
from collections.abc import Callable
from typing import Any

import uvicorn

from deadreckon._base.errors import OptionError
from deadreckon.workflows.guard import Guard
from deadreckon.workflows.serve._app import create_app

GRACE_SECONDS = 20


def serve(guard: Guard, host: str, port: int, token: str | None, ready: Callable[[str], None], **options: Any) -> None:
    """Run until a signal, then finish the requests that have begun. ``ready`` is told the address."""
    if not token and not _is_loopback(host):
        raise OptionError(f"Others can reach {host}, so it needs a token. Set DEADRECKON_TOKEN, or leave out --host.")
    app = create_app(guard, token=token, **options)
    with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        ready(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        config = uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=GRACE_SECONDS)
        uvicorn.Server(config).run([listener])


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
