import json
import os
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

from typing_extensions import Self

from . import _native
from ._arrays import Path
from ._errors import InputError
from ._forks import keep_from_children


class Subscriber:
    """Reads a ZeroMQ sink, as `sluice listen` does: a dict for each candidate, and a warning for each gap."""

    def __init__(
        self,
        address: str,
        *,
        bind: bool = False,
        follow: bool = False,
        key: Path = "",
        server_key: Path = "",
        clients: Sequence[Path] = (),
    ):
        keys = os.fspath(key), os.fspath(server_key), [os.fspath(client) for client in clients]
        self._subscription: _native.Subscription | None = _native.Subscription(address, bind, follow, *keys)
        keep_from_children(self, "_subscription")
        self._waiting: deque[str] = deque()
        self._turn = threading.Lock()
        self.received = 0
        self.missed = 0
        self.has_ended = False

    def receive(self, timeout: float | None = None) -> dict[str, Any] | None:
        """The next candidate, or None once the run has ended or `timeout` seconds have passed."""
        with self._turn:
            if not self._waiting:
                self._fetch(timeout)
            if not self._waiting:
                return None
            line = self._waiting.popleft()
        try:
            candidate: dict[str, Any] = json.loads(line)
        except (ValueError, RecursionError):
            raise InputError(f"the publisher sent what is no candidate: {line!r:.80}") from None
        return candidate

    def _fetch(self, timeout: float | None) -> None:
        if (subscription := self._subscription) is None:
            return
        try:
            subscription.receive_into(self._waiting, timeout)
        finally:
            self.received, self.missed = subscription.received, subscription.missed
            self.has_ended |= subscription.has_ended

    def __iter__(self) -> Iterator[dict[str, Any]]:
        while (candidate := self.receive()) is not None:
            yield candidate

    def close(self) -> None:
        """It also ends another thread's wait."""
        subscription, self._subscription = self._subscription, None
        if subscription is not None:
            subscription.close()
        self.has_ended = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
