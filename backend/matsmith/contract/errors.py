"""Errors whose message is written for the artist."""


class MatsmithError(Exception):
    """A failure with a known cause. It is shown as one line, with no traceback."""


class InputError(MatsmithError):
    """A prompt, setting or file that cannot be used."""


class ModelError(MatsmithError):
    """A checkpoint that cannot be fetched, read or run."""


class CancelledError(MatsmithError):
    """Raised from a progress callback to stop the job."""


def is_out_of_memory(error: BaseException) -> bool:
    """Of torch's devices only CUDA has an exception of its own for it, and OpenCV has none."""
    phrases = ("out of memory", "t allocate memory", "enough memory", "insufficient memory")
    told = any(words in str(error).lower() for words in (*phrases, "bad_alloc"))
    return isinstance(error, MemoryError) or told


def one_line(error: BaseException) -> str | None:
    """What to tell the artist, unless the error is a fault of ours and needs its traceback."""
    if isinstance(error, MatsmithError):
        return str(error)
    if is_out_of_memory(error):
        return "There is not enough memory. Close other programs, or ask for a smaller size."
    return str(error) if isinstance(error, OSError) else None
