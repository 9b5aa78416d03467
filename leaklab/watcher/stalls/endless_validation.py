"""Warns when validation has run for far longer than training, on an input whose end is not in sight."""

from __future__ import annotations

import ast
from types import GeneratorType
from typing import Any

from leaklab.model.result import place
from leaklab.model.units import counted, duration
from leaklab.system.mailbox import LONG_VALIDATION
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import frame_locals, frames, syntax, user_code, versions
from leaklab.watcher.cpython.frames import Frame
from leaklab.watcher.steps.clocks import Clocks, LiveClock
from leaklab.watcher.tensorflow import pipelines

_TIMES_THE_TRAINING = 3  # Of its time so far. It must also have made more batches: a validation set is the smaller one.
_LOOKS_IN_A_PATIENCE = 4

_FOR_KERAS = "Pass `validation_steps` (or `steps`), or let that input end."
_FOR_A_LOOP = "Take a fixed number of batches from it, or let it end."


class EndlessValidation:
    """It only ever warns: batches are still being made, and an input of unknown length may yet end."""

    def __init__(self, recorder: Recorder, clocks: Clocks) -> None:
        self._recorder = recorder
        self._clocks = clocks
        self._looked_at = clocks.now()
        self._trained = 0  # Steps.
        self._counts_then: dict[int, int] = {}  # Of all clocks, at the first look after the last of those.
        self._has_warned = False

    def poll(self, patience: float) -> bool:
        """Look if that is due, and return True at the moment of the one warning."""
        now = self._clocks.now()
        if self._has_warned or now - self._looked_at < patience / _LOOKS_IN_A_PATIENCE:
            return False
        self._looked_at = now
        clocks = self._clocks.all()
        training = [clock for clock in clocks if clock.phase == "train" and clock.recurs]
        if not training:
            return False
        trainer = max(training, key=lambda clock: clock.last)
        trained = sum(clock.count for clock in training)
        if trained != self._trained:
            self._trained = trained
            self._counts_then = {clock.id: clock.count for clock in clocks}
        beside = [clock for clock in clocks if clock.thread == trainer.thread and clock.kind != "loop"]
        batches = max(clock.count - self._counts_then.get(clock.id, 0) for clock in beside)
        seconds = now - trainer.last
        is_long = seconds > max(patience, _TIMES_THE_TRAINING * (trainer.last - trainer.first))
        if is_long and batches > trainer.count:
            self._warn_if_it_has_no_end(trainer, batches, seconds)
        return self._has_warned

    def _warn_if_it_has_no_end(self, trainer: LiveClock, batches: int, seconds: float) -> None:
        top = frames.stack_of(trainer.thread)
        frame = next(user_code.user_frames(top), None)
        source, advice = _input_of_evaluate(top), _FOR_KERAS
        if source is None and frame is not None:
            source, advice = _input_of_the_loop(frame, trainer), _FOR_A_LOOP
        end = _about_the_end_of(source)
        if frame is None or end is None:
            return
        self._has_warned = True
        where = place(*self._recorder.site(user_code.site_of(frame)))
        self._recorder.note(
            LONG_VALIDATION,
            f"Validation at {where} had gone on for {duration(seconds)} and over {counted(batches, 'batch', 'batches')}"
            f", after {counted(trainer.count, 'step')} of training. Its input {end}. {advice}",
        )


def _input_of_evaluate(top: Frame | None) -> Any:
    """Return what Keras is evaluating on, unless it was given a number of steps."""
    for frame in frames.outward(top):
        if frame.f_code.co_name == "evaluate" and "keras" in frame.f_code.co_filename:
            variables = frame_locals.locals_of(frame, ("x", "steps"))
            if variables.get("steps") is None:
                return variables.get("x")
    return None


def _input_of_the_loop(frame: Frame, trainer: LiveClock) -> Any:
    """Return what the innermost loop goes through, if nothing else can end that loop and it does not train."""
    loops = [node for node in syntax.enclosing(frame) if isinstance(node, (ast.For, ast.While))]
    if not loops or not isinstance(loops[-1], ast.For):
        return None
    loop = loops[-1]
    if any(isinstance(node, (ast.Break, ast.Return)) for node in ast.walk(loop)):
        return None
    site = trainer.site
    is_in_this_file = site is not None and site.file == user_code.display_name(frame.f_code.co_filename)
    if site is not None and is_in_this_file and loop.lineno <= site.line <= versions.last_line_of(loop):
        return None
    source = loop.iter
    if isinstance(source, ast.Call) and syntax.dotted(source.func) in ("enumerate", "tqdm") and source.args:
        source = source.args[0]
    name = syntax.dotted(source)
    if name is None:
        return None
    return frame_locals.look_up(frame, name)


def _about_the_end_of(source: Any) -> str | None:
    """Say why the end of an input is not in sight, or return None if it is."""
    if type(source) is GeneratorType:
        return "is a generator, which may never end"
    if not any(base.__name__ == "DatasetV2" for base in type(source).__mro__):
        return None
    if pipelines.most_elements(source) == pipelines.ENDLESS:
        return "is a dataset that never ends"
    if any(map(pipelines.is_generator, pipelines.flattened(source))):
        return "comes from a generator, which may never end"
    return None
