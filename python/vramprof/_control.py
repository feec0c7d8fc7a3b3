"""Sends requests to the vramprof that traces this process."""

from __future__ import annotations

import json
import os
import socket
from typing import Any

# vramprof answers these requests at once. If it does not, it is stopped or stuck.
PROMPT_SECONDS = 10.0
# These requests read the Python heap and name every stack.
SLOW_SECONDS = 600.0

_socket_name = os.environ.get("VRAMPROF_SOCKET", "")


class ControlError(Exception):
    """vramprof has refused a request, or could not be reached."""


def may_be_traced() -> bool:
    """Returns False if there is certainly no vramprof to talk to."""
    return bool(_socket_name)


def ask(op: str, timeout: float = PROMPT_SECONDS, **fields: object) -> dict[str, Any]:
    """Returns the reply to one request. Each has a connection of its own."""
    global _socket_name
    if not _socket_name:
        raise ControlError("this program is not running under `vramprof run`")
    request = json.dumps({"op": op, "pid": os.getpid(), **fields}).encode()
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(timeout)
            connection.connect("\0" + _socket_name)
            # A program may have restored the default action of SIGPIPE, which would kill it.
            connection.sendall(request, socket.MSG_NOSIGNAL)
            with connection.makefile("rb") as stream:
                reply: dict[str, Any] = json.load(stream)
    except (OSError, ValueError) as error:
        # Giving up for good keeps the program from waiting again at each range.
        if isinstance(error, (socket.timeout, ConnectionRefusedError)):
            _socket_name = ""
        raise ControlError(f"vramprof did not answer ({error})") from None
    if "error" in reply:
        raise ControlError(reply["error"])
    return reply


def tell(op: str, **fields: object) -> bool:
    """Sends a request whose failure must not disturb the program. Returns whether it worked."""
    try:
        ask(op, PROMPT_SECONDS, **fields)
    except ControlError:
        return False
    return True
