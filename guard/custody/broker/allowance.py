"""How much one agent may ask at once, so that it can neither starve the others nor flood the spool."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from guard.network import MAX_CONNECTIONS
from guard.operations import MAX_BODY_BYTES
from guard.refusal import Reason, Refused

# A turn makes about three.
REQUESTS_A_MINUTE = 6000
OPEN_REQUESTS = MAX_CONNECTIONS
OPEN_BYTES = 4 * MAX_BODY_BYTES


class Allowance:
    """For the event loop's thread alone."""

    def __init__(self) -> None:
        self._minute_began = float("-inf")
        self._requests = self._open_requests = self._open_bytes = 0
        self._has_complained = False

    @contextmanager
    def spent_on(self, body_bytes: int) -> Iterator[None]:
        if time.monotonic() - self._minute_began >= 60:
            self._minute_began, self._requests, self._has_complained = time.monotonic(), 0, False
        self._requests += 1
        if self._requests > REQUESTS_A_MINUTE:
            raise Refused(Reason.RATE_LIMITED, f"the limit is {REQUESTS_A_MINUTE} requests a minute")
        if self._open_requests >= OPEN_REQUESTS or self._open_bytes + body_bytes > OPEN_BYTES:
            raise Refused(
                Reason.RATE_LIMITED, f"the limit is {OPEN_REQUESTS} open requests, of {OPEN_BYTES} bytes"
            )
        self._open_requests += 1
        self._open_bytes += body_bytes
        try:
            yield
        finally:
            self._open_requests -= 1
            self._open_bytes -= body_bytes

    def is_first_complaint(self) -> bool:
        """Of this minute. Logging each would be the flood that the limit is there to stop."""
        is_first, self._has_complained = not self._has_complained, True
        return is_first
