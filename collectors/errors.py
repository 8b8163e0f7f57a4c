"""The one error type that users see."""


class InputError(Exception):
    """Something the user gave cannot be used. The message names the cause and, where it can, the fix."""
