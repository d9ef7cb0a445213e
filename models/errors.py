class NotEnoughData(ValueError):
    """The input can't support this model. The message says how much is needed, and is shown as is."""


class FitFailed(RuntimeError):
    """The fit gave no usable answer; keep the last good one."""
