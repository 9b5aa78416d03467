"""What filled the host's memory. Each cause is a function; all that apply are given, the likeliest first."""

from __future__ import annotations

from collections.abc import Iterable

from leaklab.logs.causes import wording
from leaklab.logs.causes.shared_gpu import GIB
from leaklab.logs.causes.wording import amount, asked, code, sentences, when
from leaklab.logs.parse.context_messages import Clue, Clues
from leaklab.logs.parse.oom_messages import Grade
from leaklab.logs.parse.request import Request
from leaklab.logs.parse.scan import Failure, Scan
from leaklab.logs.read.lines import Line
from leaklab.model.result import Finding
from leaklab.model.units import counted

_ASKERS = {"numpy": "NumPy, not TensorFlow or the GPU,", "xla": "XLA", "OpenCV": "OpenCV", "tcmalloc": "The process"}
_KERAS_STEPS = ("train_function", "test_function", "predict_function", "one_step_on_", "multi_step_on_")
_STATUSES = {
    "OOMKilled": "OOMKilled",
    "low on resource": "Evicted",
    "kill event": "an oom-kill in its cgroup, which `--mem` sizes",
    "TERM_MEMLIMIT": "TERM_MEMLIMIT",
}
_STREAM = (
    "Read it in batches (`tf.data` from files, a generator, `np.memmap`), and keep it in its smallest type, such as"
    " uint8, until a batch is cast."
)
_WATCH = "Run it under `leaklab run`, which keeps its recording through a kill and names what grows."
_CLEAR_MODELS = (
    "Make the model once, or drop every reference to a finished one and call `keras.backend.clear_session()`; or run"
    " each in a process of its own."
)


def causes(request: Request, failure: Failure, scan: Scan) -> list[Finding]:
    case = _Case(request, failure, scan)
    rules = (
        case.too_large_for_a_graph,
        case.one_large_request,
        case.shuffle_buffer,
        case.retraced,
        case.copies_before_training,
        case.one_phase,
        case.cache,
        case.models,
    )
    found = [finding for rule in rules if (finding := rule())] or [case.no_further_clue()]
    found[0].summary = sentences(found[0].summary, case.death())
    found[0].evidence = wording.cite(case.death_lines() + case.lines_of_first)
    return found[:3]


def retracing(clues: Clues) -> Finding | None:
    """The function that TensorFlow warned about most. It warns only twice in recent versions, so counts are floors."""
    by_name: dict[str, list[Clue]] = {}
    for clue in clues.all("retrace"):
        by_name.setdefault(clue.said["name"], []).append(clue)
    if not by_name:
        return None
    name, warnings = max(by_name.items(), key=lambda item: len(item[1]))
    remade = len({clue.said.get("address") for clue in warnings}) > 1
    if any(step in name for step in _KERAS_STEPS) and remade:
        kind, said, fix = (
            "model-churn",
            "is made anew, as happens when models are built or loaded in a loop",
            _CLEAR_MODELS,
        )
    elif remade:
        kind, said = "function-churn", "is made anew and traced again and again"
        fix = "Define it once, outside the loop or function that calls it."
    else:
        kind, said = "retrace", "is traced again and again"
        fix = sentences(
            "Give it an `input_signature` with None for the axes that vary (or `reduce_retracing=True`), or"
            " pad to a few"
            " fixed lengths, and pass tensors in place of Python numbers.",
            "<locals>" in name
            and not any(step in name for step in _KERAS_STEPS)
            and "Define it once, at the top level.",
        )
    times = counted(clues.counts["retrace"], "retracing warning")
    summary = f"{code(name)} {said} ({times}), and each trace keeps its graph."
    evidence = wording.cite([warnings[0].line, warnings[-1].line])
    return Finding(kind, summary, f"{fix} A smaller batch will not help.", evidence, holder=name.rpartition(".")[2])


def unfilled_shuffle(clues: Clues) -> Clue | None:
    filling, filled = clues.last("shuffle"), clues.last("shuffle filled")
    return filling if filling and not (filled and filled.line.number >= filling.line.number) else None


class _Case:
    def __init__(self, request: Request, failure: Failure, scan: Scan) -> None:
        self.request, self.failure, self.scan, self.clues = request, failure, scan, scan.clues
        self.progress, self.first = request.progress, request.first
        self.killed = self.first.grade is not Grade.FAILURE
        self.kills = [
            shortage
            for worker in scan.workers.values()
            for shortage in (worker.failure.shortages if worker.failure else [])
            if shortage.grade is Grade.KILL
        ]
        self.limit, self.limit_line = self._limit()
        self.lines_of_first: list[Line | None] = []

    def too_large_for_a_graph(self) -> Finding | None:
        if self.first.name == "graph" and self.progress.trained:
            return self._finding(
                "graph-growth",
                f"The graph outgrew protobuf's 2 GB limit{when(self.request)}, so the loop keeps adding ops to it.",
                "Build all ops before the loop, and call `graph.finalize()` to find the line that adds more.",
            )
        if self.first.name in ("graph", "constant"):
            return self._finding(
                "oversized-request",
                f"An array is embedded in the graph as a constant{wording.at_line(self.request)}, beyond protobuf's"
                " limit of 2GB. More RAM will not help.",
                "Feed it through a placeholder or a generator, or read it from files.",
            )
        return None

    def one_large_request(self) -> Finding | None:
        own = self.request.sized_by in [shortage.line for shortage in self.failure.shortages]
        # The pinned pool asks for regions that double, whatever the size of the tensor.
        if self.killed or not own or self.first.name == "pinned" or (self.request.bytes or 0) < GIB:
            return None
        wide = self.request.dtype in ("float64", "double", "int64")
        return self._finding(
            "oversized-request",
            f"Host RAM has no room for one large request{when(self.request)}.",
            sentences(
                "Do not make it in one piece.",
                _STREAM,
                wide and f"32 bits in place of {self.request.dtype} would only halve it.",
                self.first.name != "numpy" and "If it is not data, look for a broadcast or a layer that is too large.",
            ),
        )

    def shuffle_buffer(self) -> Finding | None:
        filling = unfilled_shuffle(self.clues)
        if not filling:
            return None
        count, slots = int(filling.said["count"]), int(filling.said["of"])
        used = next((kill.resident for kill in self.kills if kill.resident), None) or self.limit
        return self._finding(
            "dataset-buffer",
            sentences(
                f"The shuffle buffer was still filling, at {count:,} of {slots:,} elements.",
                used
                and count
                and f"If it held most of the {amount(used)}, an element takes up to {amount(used / count)} and the"
                f" full buffer up to {amount(used / count * slots)}.",
            ),
            "Shuffle file names or records before decoding them, and keep any `shuffle` after decoding small"
            f" (well under {count:,} elements).",
            [self.clues.all("shuffle")[0].line, filling.line],
        )

    def retraced(self) -> Finding | None:
        found = retracing(self.clues)
        if not found:
            return None
        # A warning or two, long before the end, is common in healthy jobs.
        doubt = (
            self.clues.counts["retrace"] <= 2 and "That is the likeliest cause that the log shows, not a proven one."
        )
        lines = [self.clues.all("retrace")[0].line, self.clues.all("retrace")[-1].line]
        finding = self._finding(found.kind, sentences(found.summary, doubt), found.fix, lines)
        finding.holder = found.holder
        return finding

    def copies_before_training(self) -> Finding | None:
        warned = [self.scan.warnings[name] for name in ("large", "tcmalloc") if name in self.scan.warnings]
        warnings = max(warned, key=lambda each: each.largest.bytes or 0, default=None)
        if not warnings or self.progress.trained or (not self.killed and self.first.bytes):
            return None
        if (warnings.largest.bytes or 0) < GIB / 4:
            return None
        size = amount(warnings.largest.bytes or 0)
        lines = [warnings.largest.line, warnings.latest.line]
        seen = f"{counted(warnings.count, 'large allocation')}, of up to {size}, came before any step ended"
        if (warnings.largest.bytes or 0) < GIB or (warnings.progress.begun and warnings.count >= 3):
            return self._finding(
                "phase-spike",
                f"{seen}: probably the first step's activations do not fit. That is no leak.",
                "Lower the batch size, or use smaller inputs or narrower layers. Without a GPU, all of a"
                " step is in RAM.",
                lines,
            )
        return self._finding(
            "oversized-request",
            f"{seen}: probably a whole dataset is copied into tensors. That is no leak.",
            f"If that size is the dataset's, the batch size plays no part. {_STREAM}",
            lines,
        )

    def one_phase(self) -> Finding | None:
        phase = self.request.phase
        if phase not in ("evaluation", "prediction", "checkpointing") or not self.progress.trained:
            return None
        return self._finding(
            "phase-spike",
            f"Training fitted and the end came in {phase}, which may need more than the rest.",
            f"Give {phase} smaller batches, and do not collect all its outputs. {_WATCH}",
        )

    def cache(self) -> Finding | None:
        if not (clue := self.clues.last("cache")):
            return None
        return self._finding(
            "dataset-cache",
            "The pipeline has a `cache()`, which keeps every element in RAM unless it is given a file name. It may be"
            " what grew.",
            "Give `cache` a file name, cache before decoding, or remove it.",
            [clue.line],
        )

    def models(self) -> Finding | None:
        if self.progress.models < 4 or not self.progress.trained:
            return None
        said = f"The process had trained about {self.progress.models} models, and earlier ones may still be alive."
        return self._finding("model-churn", said, _CLEAR_MODELS)

    def no_further_clue(self) -> Finding:
        readings = self.clues.all("resident")
        grew = len(readings) >= 3 and readings[-1].bytes("size") > 1.2 * readings[0].bytes("size")
        if self._pinned():
            fix = (
                "Lower `prefetch` and the batch size, keep whole datasets out of tensors, and give the job more RAM."
                " `TF_GPU_HOST_MEM_LIMIT_IN_MB` sets the pinned pool's limit; WSL2 allows little pinned memory."
            )
        else:
            fix = f"{_WATCH} If memory is steady, the job simply needs more RAM."
        return self._finding(
            "host-killed",
            sentences(
                "The log does not show what filled host RAM.",
                grew
                and f"Resident memory rose from {amount(readings[0].bytes('size'))} to"
                f" {amount(readings[-1].bytes('size'))}.",
                self.progress.well_under_way and "Many steps fitted first, which suggests growth.",
            ),
            fix,
            [readings[0].line, readings[-1].line] if grew else [],
        )

    def death(self) -> str:
        limit = self.limit and f"The limit was {amount(self.limit)}."
        pinned = self._pinned() and "Pinned host memory was refused: that is RAM, whatever the CUDA error suggests."
        return sentences(self._kill() if self.killed else self._failed_request(), pinned, limit)

    def _kill(self) -> str:
        if not self.kills:
            return (
                f"The job ended with {code(self.first.name)}{when(self.request)}, and no reason is given. That is most"
                " often the kernel's OOM killer: `dmesg -T` would confirm it."
            )
        victim = next((kill for kill in reversed(self.kills) if kill.process), None)
        killer = next((kill.name for kill in self.kills if kill.name != "the kernel"), "The kernel's OOM killer")
        resident = (victim and victim.resident) or next((kill.resident for kill in self.kills if kill.resident), None)
        whom = f"{code(victim.process or '')} (pid {victim.pid})" if victim else "the job"
        said = " ".join(kill.line.text for kill in self.kills)
        status = next((f" ({name})" for words, name in _STATUSES.items() if words in said), "")
        held = f", at {amount(resident)} resident" if resident else ""
        killer = killer.replace("the platform", "The platform")
        return f"{killer} ended {whom} for lack of host RAM{status}{when(self.request)}{held}."

    def death_lines(self) -> list[Line | None]:
        crash, pinned = self.failure.crash, self.scan.warnings.get("pinned")
        kills = [kill.line for kill in self.kills[:1] + self.kills[-1:]]
        return [*kills, self.limit_line, crash.line if crash else None, pinned.largest.line if pinned else None]

    def _pinned(self) -> bool:
        return "host" in (self.request.allocator or "") or "pinned" in self.scan.warnings

    def _failed_request(self) -> str:
        if self.first.name in ("graph", "constant"):
            return ""
        if self.first.bytes or self.first.shape:
            return asked(self.request, _ASKERS.get(self.first.name, "TensorFlow"))
        error = self.first.name if self.first.name in ("std::bad_alloc", "MemoryError") else "an error"
        return f"A host allocation failed with {error}{when(self.request)}{wording.at_line(self.request)}."

    def _limit(self) -> tuple[int | None, Line | None]:
        for kill in self.kills:
            if kill.limit:
                return kill.limit, kill.line
        section = self.clues.all("pod limits")[:1]
        pod = [clue for clue in self.clues.all("pod memory") if section and clue.line.number > section[0].line.number]
        for clue in [*self.clues.all("cgroup")[-1:], *pod[:1], *self.clues.all("job memory")[-1:]]:
            if 0 < clue.bytes("limit") < 2**50:
                return clue.bytes("limit"), clue.line
        machine = self.clues.last("machine")
        return (int(machine.said["pages"]) * 4096, machine.line) if machine else (None, None)

    def _finding(self, kind: str, summary: str, fix: str, lines: Iterable[Line] = ()) -> Finding:
        request, lines = self.request, list(lines)
        if not self.lines_of_first:
            site = request.site and request.site.line
            self.lines_of_first = [request.first.line, request.sized_by, request.progress.line, site, *lines]
        return wording.finding(request, kind, summary, fix, lines)
