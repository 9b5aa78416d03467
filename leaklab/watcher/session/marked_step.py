"""`leaklab.step()`. It lies here and not in the API, since a job calls it on whatever Python it has."""

from leaklab.watcher.session.handing_over import wake_the_watcher
from leaklab.watcher.session.session import Session


def step() -> None:
    """Mark the end of a step. It does nothing when nothing is watching."""
    session = Session.active
    if session is None:
        wake_the_watcher()
        session = Session.active
    if session is not None:
        session.mark_step()
