"""The finer classes of failure that retries and price writes tell apart."""

from collections.abc import Iterator
from contextlib import contextmanager

from connectors.errors import ConnectorError, InputError, NotPermitted, TryLater


class NotApplied(TryLater):
    """Throttled or never sent, so even a write may be repeated."""

    def __init__(self, message: str, wait: float = 0.0) -> None:
        super().__init__(message)
        self.wait = wait  # seconds


class Unanswered(TryLater):
    """No usable answer came. A read may be repeated; a write may already have been applied."""


class TokenRejected(ConnectorError):
    """The access token has lapsed; the call did nothing."""


class Refused(ConnectorError):
    """The marketplace understood the call and will refuse it again."""


class Locked(Refused):
    """A promotion forbids this price write."""


# Errors that turn off an extra, such as fees, and let the rest go on. `doctor` reports them.
NOT_AVAILABLE = (NotPermitted, Refused)


@contextmanager
def expected_replies() -> Iterator[None]:
    """Reports a reply of an unforeseen shape without quoting it: it may hold a buyer's details."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise Unanswered(f"The marketplace's reply lacks {error}.") from None
    except (IndexError, TypeError, ValueError, ArithmeticError, AttributeError) as error:
        raise Unanswered(f"The marketplace's reply could not be read ({type(error).__name__}).") from None
