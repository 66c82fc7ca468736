"""The failures that users are meant to read."""


class InputError(ValueError):
    """Input that cannot be right. The message names the place, the cause and the remedy."""


class ConvergenceError(RuntimeError):
    """A calculation did not reach its accuracy, so it has no result."""
