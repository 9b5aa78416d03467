"""How a probe says that it cannot work here."""


class Unsupported(Exception):
    """This system or this TensorFlow lacks what a probe needs. The message is for the user."""
