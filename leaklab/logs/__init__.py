"""From the log of a job to an explanation: read, then parse, then causes. See pipeline.py."""

from leaklab.logs.answer import LogAnswer


def explain(*, text: str) -> LogAnswer:
    """Explain a pasted log, for the probe of out-of-memory errors."""
    from leaklab.logs import pipeline

    return pipeline.answer_to_text(text)
