"""The error that users are meant to read."""


class InputError(ValueError):
    """Something that the user can put right. The message names the cause and the cure.

    The command line prints it without a traceback.
    """
