"""The three ways in which things go wrong, told apart by what should happen next."""

INTERRUPTED_EXIT = 130


class InputError(Exception):
    """The user must mend something. The message names the file, the field and the mend."""


class InfrastructureError(Exception):
    """A failure of ours, such as a lost pod. The work is retried and never scored."""


class RunError(Exception):
    """The run cannot go on. Its last checkpoint is whole."""


def in_words(error: Exception) -> str:
    """Not its repr, which for aiohttp's errors holds the request's headers, and so its key."""
    return str(error) or type(error).__name__
