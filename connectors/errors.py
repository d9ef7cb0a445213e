"""Failures, classed by the response they need."""


class InputError(ValueError):
    """A person's file or option is wrong. The message names the place and the cause, and is shown as is."""


class ConnectorError(Exception):
    """A marketplace call failed. The message holds no secret."""


class TryLater(ConnectorError):
    """Throttled, timed out or down. After a write, the price may or may not have been applied."""


class PauseShop(ConnectorError):
    """Nothing will work until a person acts, for example by giving consent again."""


class NotPermitted(ConnectorError):
    """The app lacks the permission for one feature; only that feature is off."""
