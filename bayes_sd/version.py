"""The release. Cached results are keyed by it, so a change to their numerics must raise it."""

__version__ = "0.3.0"
