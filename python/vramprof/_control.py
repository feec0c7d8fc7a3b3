"""Sends requests to the vramprof that traces this process."""

from __future__ import annotations

import _socket
import json
import os
import struct
from typing import Any

# vramprof answers these requests at once. If it does not, it is stopped or stuck.
PROMPT_SECONDS = 10
# These requests read the Python heap and name every stack.
SLOW_SECONDS = 600

_socket_name = os.environ.get("VRAMPROF_SOCKET", "")


class ControlError(Exception):
    """vramprof could not be reached."""


class RefusedError(ControlError):
    """vramprof has refused a request."""


def may_be_traced() -> bool:
    """Returns False if there is certainly no vramprof to talk to."""
    return bool(_socket_name)


def ask(op: str, timeout: int = PROMPT_SECONDS, **fields: object) -> dict[str, Any]:
    """Returns the reply to one request."""
    global _socket_name
    if not _socket_name:
        raise ControlError("this program is not running under `vramprof run`")
    try:
        text = _exchange(json.dumps({"op": op, "pid": os.getpid(), **fields}).encode(), timeout)
    except OSError as error:
        # This is no error of the socket, but comes from the program's own signal handler.
        if error.errno is None:
            raise
        # Giving up for good keeps the program from waiting again at each range.
        if isinstance(error, (BlockingIOError, ConnectionRefusedError)):
            _socket_name = ""
        text = b""
    if not text.endswith(b"\n"):
        raise ControlError("vramprof did not answer")
    reply: dict[str, Any] = json.loads(text)
    if "error" in reply:
        raise RefusedError(reply["error"])
    return reply


def _exchange(request: bytes, timeout: int) -> bytes:
    # Test suites and gevent replace parts of the module socket, but not the one below it.
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        # The kernel's time limits also wait for room in the queue of a busy socket.
        connection.setblocking(True)
        for option in _socket.SO_SNDTIMEO, _socket.SO_RCVTIMEO:
            connection.setsockopt(_socket.SOL_SOCKET, option, struct.pack("ll", timeout, 0))
        connection.connect("\0" + _socket_name)
        # A program may have restored the default action of SIGPIPE, which would kill it.
        connection.sendall(request, _socket.MSG_NOSIGNAL)
        return b"".join(iter(lambda: connection.recv(1 << 16), b""))
    finally:
        connection.close()


def tell(op: str, **fields: object) -> bool:
    """Sends a request whose failure must not disturb the program. Returns whether it worked."""
    try:
        ask(op, PROMPT_SECONDS, **fields)
    except ControlError:
        return False
    return True
