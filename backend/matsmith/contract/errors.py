"""Errors whose message is written for the artist."""


class MatsmithError(Exception):
    """A failure with a known cause. It is shown as one line, with no traceback."""


class InputError(MatsmithError):
    """A prompt, setting or file that cannot be used."""


class ModelError(MatsmithError):
    """A checkpoint that cannot be fetched, read or run."""


class CancelledError(MatsmithError):
    """Raised from a progress callback to stop the job."""
