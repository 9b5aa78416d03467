"""From messages to causes and a verdict."""
