"""The one exception that leaklab raises for bad input."""


class LeaklabError(Exception):
    """A wrong call or an unreadable file. The message is one line that names the cause."""
