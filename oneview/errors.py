"""The errors that users are meant to read."""


class InputError(ValueError):
    """Something that the user can put right. The message names the cause and the cure.

    The command line prints it without a traceback.
    """


class StoppedError(Exception):
    """A signal stopped a run, which has been saved and can be continued."""

    EXIT_STATUS = 75  # EX_TEMPFAIL: try again later
