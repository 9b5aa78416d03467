"""From lines to messages, tracebacks and progress."""
