"""How often a password may be tried."""

import math
import time

from fastapi import HTTPException, Request
from limits import parse
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter

# The limit by name is the loosest, so that one stranger can't lock an operator out.
BY_PAIR, BY_ADDRESS, BY_NAME = parse("5/5 minutes"), parse("60/15 minutes"), parse("100/hour")


class Throttle:
    def __init__(self) -> None:
        self._tries = MovingWindowRateLimiter(MemoryStorage())

    def count(self, request: Request, name: str) -> None:
        """Before the password is checked, so that tries sent all at once count too."""
        address = _address(request)
        for limit, *key in ((BY_ADDRESS, address), (BY_PAIR, address, name), (BY_NAME, name)):
            if not self._tries.hit(limit, *key):
                wait = math.ceil(self._tries.get_window_stats(limit, *key).reset_time - time.time())
                advice = f"Too many tries. Wait {math.ceil(wait / 60)} min, and try again."
                raise HTTPException(429, advice, {"retry-after": str(wait)})

    def forgive(self, request: Request, name: str) -> None:
        self._tries.clear(BY_PAIR, _address(request), name)


def _address(request: Request) -> str:
    return request.client.host if request.client else ""
