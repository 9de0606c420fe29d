"""The error that commands report in one line, without a traceback."""


class UserError(Exception):
    """Something in the user's files, config or command is wrong; the message says what to do."""
