"""The error that is shown to people as it is."""


class UserError(Exception):
    """A failure whose message is a plain sentence that names the cause and, if there is one, the fix.

    The command line, the chat and tool results show the message without a traceback. Any other
    exception that reaches them is a bug of ours.
    """


class UsageError(UserError):
    """Bad arguments or a bad input file. The command line exits with 2 instead of 1."""
