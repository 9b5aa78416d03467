"""How far a job has come, from Keras's and tqdm's bars and the lines that training loops print."""

from __future__ import annotations

import re
from dataclasses import dataclass

from leaklab.logs.read.lines import Line

_KERAS_BAR = re.compile(r"(?<![\d/.])(\d{1,9})/(\d{1,9}|Unknown) (?:\[[=>.]|[━?â-]|\[\d+m)")
_EPOCH_WAITS = re.compile(r"ETA: 0s|━ 0s (?:\d{2,}ms|\d+s)/step")
_TQDM = re.compile(r"(?:\||\]\[) *(\d{1,9})/\d{1,9}(?:\]| \[\d)|(?<![\w.])(\d{1,9})it \[\d")
_EPOCH = re.compile(r"\bepoch[ :=#\[]{1,4}(\d{1,7})(?![\d.])(?: ?/ ?(\d{1,7}))?")
_STEP = re.compile(
    r"(?:\b|global_)(?:steps?|iter(?:ation)?s?|batch|it|episode)[ :=#\[]{1,9}(\d{1,3}(?:,\d{3}){1,3}"
    r"|\d{1,9})(?![\dx]|\.\d)"
)
# "batch 32" and "steps: 1000" alone are settings. A step that was made comes with a measurement or a total.
_MEASURED = re.compile(r"loss|acc|sec\b|time|reward|cost|error|rss|mem|done|ok\b|\d ?/ ?\d|\d\.\d|start|finish")
_EVALUATION = re.compile(
    r"^\W{0,8}(?:eval(?:uat(?:e|ing|ion))?|val(?:id(?:at(?:e|ing|ion))?)?|test(?:ing)?|predicting|inference)"
    r"(?:\W{0,3}$|\]|:? +\d+(?:%|it)|:? (?:batch|step|on|the|model|epoch|after|at|\[)\b)"
    r"|\b(?:start(?:ing|ed)?|running|run|performing|begin(?:ning)?) (?:\w+ )?(?:eval(?:uation)?|validation|inference)\b"
    r"|\b(?:evaluating|validating)\b"
)
_EVALUATED = re.compile(r"(?:finished|done|end of) (?:eval|valid)|(?:evaluation|validation) (?:finished|done|complete)")
_FINISHED = re.compile(
    r"(?:training|run) (?:is |has )?(?:finished|complete|done)|(?:finished|done|completed) training"
    r"|^\W*(?:done|finished)\W*$"
    r"|saved? (?:the )?(?:final )?model|model saved|test (?:accuracy|loss)|successfully completed|exit"
    r" (?:code|status):? 0\b"
)
_NEW_MODEL = re.compile(r"\b(?:trial|fold|candidate) ?[#:]? ?(\d{1,5})\b")
_CUES = re.compile(
    "epoch|step|it|batch|episode|val|test|predict|infer|done|finish|complete|save|trial|fold|candidate|/"
)


@dataclass
class Progress:
    """`advances` counts the times that the job was seen to move on, and so tells whether it outlived a failure."""

    epoch: int | None = None
    epochs: int | None = None
    step: int | None = None
    evaluating: bool = False
    trained: bool = False
    finished: bool = False
    models: int = 0
    advances: int = 0
    line: Line | None = None
    _last_mark: tuple[object, ...] = ()
    _last_model: str = ""

    @property
    def begun(self) -> bool:
        return self.trained or self.epoch is not None

    @property
    def well_under_way(self) -> bool:
        return self.trained and ((self.step or 0) >= 10 or (self.epoch or 0) >= 2)

    def read(self, line: Line, lowered: str) -> bool:
        """Take in a line, and say whether it shows the job moving on."""
        if not _CUES.search(lowered):
            return False
        if (model := _NEW_MODEL.search(lowered)) and model[1] != self._last_model:
            self._last_model, self.models = model[1], self.models + 1
        if bar := _KERAS_BAR.search(line.text):
            return self._keras_step(line, int(bar[1]), bar[2])
        evaluating = bool(_EVALUATION.search(lowered))
        tqdm, epoch = _TQDM.search(lowered), _EPOCH.search(lowered)
        step = _STEP.search(lowered) if _MEASURED.search(lowered) else None
        count = tqdm[1] or tqdm[2] if tqdm else step[1].replace(",", "") if step else None
        if _EVALUATED.search(lowered):
            self.evaluating = False
        elif evaluating:
            self.evaluating, self.line = True, line
            return bool(count and int(count)) and self._advance(("evaluation", count))
        elif epoch or (count and (step or self.begun or "train" in lowered or "loss" in lowered)):
            if epoch:
                self._enter_epoch(int(epoch[1]), epoch[2])
            self.step = int(count) if count else self.step
            self.trained |= bool(self.step) or "loss" in lowered
            self.evaluating, self.finished, self.line = False, False, line
            return self.trained and self._advance((self.epoch, self.step))
        elif _FINISHED.search(lowered):
            self.finished = True
        return False

    def _enter_epoch(self, epoch: int, epochs: str | None) -> None:
        if epoch != self.epoch:
            self.trained |= self.epoch is not None and epoch > self.epoch
            self.step = None
        self.epoch, self.epochs = epoch, int(epochs) if epochs else self.epochs

    def _keras_step(self, line: Line, step: int, total: str) -> bool:
        if "loss" in line.text or not self.begun:
            self.step, self.trained = step, self.trained or (step > 0 and "loss" in line.text)
        last = total.isdigit() and step >= int(total)
        # Keras holds the bar at its end, with no time left, while it validates.
        self.evaluating = last and step >= 100 and "val_" not in line.text and bool(_EPOCH_WAITS.search(line.text))
        self.finished = last and not self.evaluating and self.epoch is not None and self.epoch == self.epochs
        self.line = line
        return step > 0 and self._advance((self.epoch, step, total))

    def _advance(self, mark: tuple[object, ...]) -> bool:
        # A bar is drawn once more as it closes.
        if mark == self._last_mark:
            return False
        self._last_mark = mark
        self.advances += 1
        return True
