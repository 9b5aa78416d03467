"""All that runs inside the watched job. It needs only the standard library, and Python 3.7."""
