"""The errors that users are meant to read."""


class SdsmError(Exception):
    """Bad input or a missing requirement. The message names the cause and the values seen."""


class BackendError(SdsmError):
    """A back end cannot start, or failed during a frame. That frame has no result."""
