"""The last sample and census of a session, and the experiments that may follow them."""

from __future__ import annotations

import threading

from leaklab.watcher.session.options import Options
from leaklab.watcher.session.parts import SessionParts


def take_a_last_look(parts: SessionParts, options: Options, at_the_heap: bool) -> None:
    """Take a last sample and, with `at_the_heap`, what census and harmless experiments the run calls for."""
    children = parts.probes.children
    parts.recorder.guard(children.name, children.poll)
    parts.sampler.take()
    if not at_the_heap:
        return
    if parts.clocks.leader is None:
        if parts.stepless.taken:
            parts.stepless.take()
        return
    program_is_over = options.mode == "run"  # So the time that this takes holds nothing up.
    if parts.escalation.grew or program_is_over:
        parts.censuses.count_types()
        parts.censuses.take(parts.clocks.stepping_thread, deep=True)
    if experiments_are_due(parts, options):
        parts.experiments.weigh_holders(threading.get_ident())
    if program_is_over or experiments_are_due(parts, options):
        parts.experiments.trim()


def experiments_are_due(parts: SessionParts, options: Options) -> bool:
    """Tell whether the session ends with experiments: they are wanted, and memory grew over its steps."""
    are_wanted = options.mode == "run" or options.experiments_at_end
    grew_over_steps = parts.escalation.grew and parts.clocks.leader is not None
    return are_wanted and grew_over_steps and not parts.pauses.is_paused
