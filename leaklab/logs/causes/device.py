"""Why a device's allocator ran out. Each cause is a function, and the first that applies is the answer."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace

from leaklab.logs.causes import shared_gpu, wording
from leaklab.logs.causes.shared_gpu import GIB, MIB
from leaklab.logs.causes.wording import amount, asked, code, sentences, when
from leaklab.logs.parse.oom_messages import Grade
from leaklab.logs.parse.request import Request
from leaklab.logs.parse.scan import Failure, Scan
from leaklab.logs.read.lines import Line
from leaklab.model.result import Finding
from leaklab.model.units import counted

_LIBRARIES = ("cuDNN", "cuBLAS", "cuFFT", "cuSOLVER", "CUDA")
_GROWTH = "memory growth (`TF_FORCE_GPU_ALLOW_GROWTH=true`, or `set_memory_growth`)"
_NUMBERED_MODEL = re.compile(r"(?:^|/)(?:sequential|model|functional)_(\d{1,6})")


def causes(request: Request, failure: Failure, scan: Scan) -> list[Finding]:
    case = _Case(request, failure, scan)
    rules = (
        case.shared,
        case.whole_array,
        case.never_fits,
        case.one_phase,
        case.fragmented,
        case.models_pile_up,
        case.tensors_pile_up,
        case.larger_input,
        case.library_start,
    )
    return [next(filter(None, (rule() for rule in rules)), None) or case.full()]


class _Case:
    def __init__(self, request: Request, failure: Failure, scan: Scan) -> None:
        self.request, self.failure, self.scan = request, failure, scan
        self.pool, self.figures = failure.pool, failure.pool.figures
        self.size = request.bytes or 0
        self.limit = shared_gpu.limit_of(request, failure, scan)
        self.device = shared_gpu.device_of(request, scan) if request.memory == "gpu" else None
        self.cap = shared_gpu.cap(request, failure, scan)
        self.what = "TPU" if request.first.name == "tpu" else "GPU" if request.memory == "gpu" else "host's pool"

    def shared(self) -> Finding | None:
        doubt = shared_gpu.neighbour(self.request, self.failure, self.scan)
        card = shared_gpu.card_bytes(self.device, self.scan) or self.figures.get("card_total")
        if not doubt or (card and self.size > card):
            return None
        return self._finding(
            "device-shared",
            sentences(
                "Another process most likely holds the GPU.", doubt.sentence, shared_gpu.others_listed(self.scan)
            ),
            "See with `nvidia-smi` what holds the card, and end it: an idle notebook kernel is enough. Give each worker"
            f" its own GPU with `CUDA_VISIBLE_DEVICES` or `set_visible_devices`; if they must share, turn on {_GROWTH}"
            " in all of them. A smaller batch size or a new CUDA is unlikely to help.",
            [*doubt.lines, *(row.line for row in self.scan.clues.all("card process")[:3])],
        )

    def whole_array(self) -> Finding | None:
        """Keras turns the arrays given to `fit` into one constant each, and constants go to the GPU."""
        crash = self.failure.crash
        converted = self.request.op == "_EagerConst" or (
            self.request.first.name == "copy" and crash and any("convert" in name for name in crash.functions)
        )
        small = self.size and self.size < (self.limit or 8 * GIB) / 10
        if not converted or small or self.request.for_weights:
            return None
        copies = self.pool.counts_by_size.get(-(-self.size // 256) * 256)
        return self._finding(
            "oversized-request",
            sentences(
                f"A whole array{'' if self.size else ', most likely the dataset,'} is copied to the {self.what} as one"
                f" tensor{when(self.request)}, and there is no room for it.",
                copies
                and f"The pool already holds {counted(copies, 'block')} of this size, perhaps from earlier calls.",
            ),
            "The batch size plays no part. Feed batches from a generator or `keras.utils.PyDataset`, or build the"
            ' `tf.data.Dataset` (`from_tensor_slices`) under `with tf.device("CPU"):` to keep the array in host RAM.',
        )

    def never_fits(self) -> Finding | None:
        # With no limit in the log, only what no card could hold is beyond doubt.
        limit = self.limit or shared_gpu.card_bytes(self.device, self.scan)
        if self.size <= (limit or 80 * GIB) or self.request.first.name in _LIBRARIES:
            return None
        whole = f"the whole pool of {amount(limit)}" if limit else "nearly any card has"
        return self._finding(
            "oversized-request",
            f"One request{when(self.request)} is for more than {whole}, so it can never fit: neither a leak nor"
            " fragmentation matters.",
            sentences(limit and f"It must shrink to under {limit / self.size:.0%} of its size.", self._levers()),
        )

    def one_phase(self) -> Finding | None:
        phase, progress = self.request.phase, self.request.progress
        if phase not in ("evaluation", "prediction", "checkpointing") or not progress.trained:
            return None
        fix = (
            "Save from the host: copy the weights there first, or keep optimizer state out of the checkpoint."
            if phase == "checkpointing"
            else f"Shrink what {phase} gets: a smaller validation batch size, shorter or smaller examples, and never a"
            " whole set in one call. `predict` keeps all its outputs on the device, so call it in parts."
        )
        return self._finding(
            "phase-spike",
            f"Training fitted, and the {self.what} ran out{when(self.request)}: that phase needs more than a training"
            " step does.",
            f"{fix} The training settings can stay.",
        )

    def fragmented(self) -> Finding | None:
        free, hole = self._free(), self.pool.largest_hole
        if not (free and self.size and self.limit) or (hole and hole >= self.size):
            return None
        if free < self.size or not (free > 0.35 * self.limit or (free > 1.5 * self.size and free > 0.15 * self.limit)):
            return None
        if "card_total" in self.figures or ("driver" in self.scan.warnings and not self.pool.reserved):
            return None
        largest = f"the largest hole is {amount(hole)}" if hole else "evidently not in one piece"
        return self._finding(
            "fragmentation",
            f"Fragmentation, not a full {self.what}: {amount(free)} of {amount(self.limit)} is free, but {largest}.",
            sentences(
                self.request.memory == "gpu"
                and "Set `TF_GPU_ALLOCATOR=cuda_malloc_async`, and turn memory growth off so that the pool"
                " is one region.",
                "If shapes vary, bucket or cap the lengths so that freed blocks fit the next request.",
                "A smaller batch size also leaves larger holes.",
            ),
            state=False,
        )

    def models_pile_up(self) -> Finding | None:
        numbered = _NUMBERED_MODEL.search(self.request.op or "")
        models = max(self.request.progress.models, int(numbered[1]) + 1 if numbered else 0)
        if models < 4 or not self.request.progress.trained or self.size > (self.limit or 8 * GIB) / 20:
            return None
        return self._finding(
            "model-churn",
            f"The {self.what} ran out on a small request after about {models} models in one process, so earlier ones"
            " are probably still alive.",
            "Drop every reference to a finished model and its History, then call `keras.backend.clear_session()` and"
            " `gc.collect()`; or run each trial in a process of its own.",
        )

    def tensors_pile_up(self) -> Finding | None:
        in_use = self.figures.get("in_use")
        for size, count in self.pool.fillers()[:1]:
            steps = self.request.progress.step or 0
            if in_use and count >= 200 and size * count > in_use / 2 and steps >= 50:
                return self._finding(
                    "python-container",
                    f"The {self.what} filled up{when(self.request)}, with {count:,} live blocks of {amount(size)} each."
                    " That looks like a leak: something keeps a tensor from each step.",
                    "Look for a list or dict that collects tensors of that size, and keep `float(x)` or `x.numpy()`"
                    " instead. `leaklab run` names the holder. A smaller batch size only delays the failure.",
                )
        return None

    def larger_input(self) -> Finding | None:
        if not self.request.progress.well_under_way or self.request.for_weights or not self.size:
            return None
        granted = self.figures.get("largest_granted")
        if granted and self.size <= 1.1 * granted and not self._new_peak():
            return None
        if not granted and (self.size < (self.limit or 10 * GIB) / 10 or self.request.shape is None):
            return None
        return self._finding(
            "outlier-input",
            sentences(
                f"Earlier steps fitted, and the {self.what} ran out{when(self.request)}: most likely on an input that"
                " is larger than the rest.",
                granted and self.size > granted and f"No earlier request was above {amount(granted)}.",
            ),
            sentences(
                "Cap, crop or filter the longest examples, or bucket by length with a smaller batch size for"
                " long ones.",
                self._long_axis(),
                "If all inputs have one shape, memory is growing instead: `leaklab run` shows which.",
            ),
        )

    def library_start(self) -> Finding | None:
        first = self.request.first
        if first.name not in ("cuDNN", "cuBLAS", "cuSOLVER") or self.request.progress.trained:
            return None
        if self.failure.warning and self.failure.warning.name == "workspace":
            return None
        return self._finding(
            "device-full",
            f"{first.name} needs GPU memory of its own, outside TensorFlow's pool, and probably found none: TensorFlow"
            " reserves nearly the whole card at the start, and another process may hold the rest.",
            sentences(
                f"Turn on {_GROWTH}, and check with `nvidia-smi` that no other process holds the card.",
                first.grade is not Grade.FAILURE
                and f"If that changes nothing, check that the {first.name} version suits this TensorFlow.",
            ),
        )

    def full(self) -> Finding:
        small = self.size and self.size < 128 * MIB and "in_use" not in self.figures
        return self._finding(
            "device-full",
            sentences(
                f"The {self.what} is full.",
                small and "The request is small, so there was almost no room left.",
            ),
            sentences(
                self._levers(),
                small and not self.device and "Check with `nvidia-smi` whether another process holds the card.",
                self.request.progress.well_under_way
                and "Since earlier steps fitted, memory may be growing or inputs may vary: `leaklab run` shows which.",
                self.pool.chunks and (self._free() or 0) < self.size and "`cuda_malloc_async` will not help.",
            ),
        )

    def _finding(self, kind: str, summary: str, fix: str, lines: Iterable[Line] = (), *, state: bool = True) -> Finding:
        crash, shaped = self.failure.crash, [s.line for s in self.failure.shortages if s.shape is not None]
        evidence = [
            *lines,
            *shaped[:1],
            *(self.cap.lines if self.cap else []),
            *(self.pool.lines.get(name) for name in ("limit", "in_use")),
            *(buffer.line for buffer in self.pool.buffers[:1]),
            *(clue.line for clue in self.scan.clues.all("fft")[-1:]),
            crash.line if crash else None,
        ]
        summary = sentences(
            summary, self._what_failed(), state and self._state(), self._contents(), self.cap and self.cap.sentence
        )
        return wording.finding(
            self.request, kind, summary, sentences(self.cap and "Raise that cap first.", fix), evidence
        )

    def _what_failed(self) -> str:
        request, crash = self.request, self.failure.crash
        names = {shortage.name for shortage in self.failure.shortages}
        if request.first.name == "context":
            return ""
        if request.first.name in _LIBRARIES:
            return self._library_failure([name for name in _LIBRARIES if name in names])
        if names & {"xla", "tpu"}:
            temporaries = self.figures.get("temporaries", 0)
            purpose = " for all its temporaries at once" if abs(temporaries - self.size) < self.size / 100 else ""
            return f"A step compiled by XLA asked for {wording.tensor(request)}{purpose}{wording.at_line(request)}."
        later = crash.op if crash and crash.op and crash.op != request.op else ""
        other = next((s for s in self.failure.shortages if s.shape not in (None, request.shape)), None)
        if other and crash and crash.op == request.op and not any(s.op for s in self.failure.shortages):
            unnamed = asked(replace(request, op=None))
            return f"{unnamed} The exception names {code(crash.op)}, and shape {other.shape} failed too."
        return sentences(
            asked(request),
            "async" in names and "The allocator is `cuda_malloc_async`.",
            later and f"The exception names {code(later)}.",
            crash and crash.layer and f"The layer is {code(crash.layer)}.",
            "copy" in names and '"Dst tensor is not initialized" means that a copy to the GPU found no memory.',
        )

    def _library_failure(self, libraries: list[str]) -> str:
        request, warning, fft = self.request, self.failure.warning, self.scan.clues.last("fft")
        op = f" in op {code(request.op)}" if request.op else ""
        return sentences(
            f"{' and '.join(libraries)} failed{op}{wording.at_line(request)}.",
            warning
            and warning.line == request.sized_by
            and warning.name == "workspace"
            and f"The refusal of {amount(self.size)} by {request.allocator} says that it is not a failure, but it was"
            f" {libraries[0]}'s work area.",
            fft and f"One FFT holds {int(fft.said['count']):,} transforms of length {fft.said['length']}.",
        )

    def _free(self) -> int | None:
        """What the allocator could still have used. What the driver refused it does not count."""
        ceiling = self.pool.reserved if "driver" in self.scan.warnings and self.pool.reserved else self.limit
        if ceiling and "in_use" in self.figures:
            return max(ceiling - self.figures["in_use"], 0)
        return ceiling * self.pool.occupancy.count("_") // 100 if ceiling and self.pool.occupancy else None

    def _new_peak(self) -> bool:
        """A few large blocks and a peak that is higher than ever are one big step, not a slow leak."""
        in_use, peak = self.figures.get("in_use", 0), self.figures.get("peak", 0)
        large = sum(size * count for size, count in self.pool.fillers() if size > in_use / 20)
        return in_use >= 0.98 * peak and large > in_use / 2

    def _state(self) -> str:
        if not (self.limit and "in_use" in self.figures):
            return ""
        in_use, free = amount(self.figures["in_use"]), amount(self._free() or 0)
        return f"{in_use} of {amount(self.limit)} was in use, and {free} free."

    def _contents(self) -> str:
        if self.pool.buffers:
            listed = [
                sentences(amount(buffer.size), buffer.shape, buffer.op and f"in {code(buffer.op)}")
                for buffer in self.pool.buffers[:3]
            ]
            return f"The largest buffers are {'; '.join(listed)}."
        fillers = [f"{count:,} × {amount(size)}" for size, count in self.pool.fillers()[:3]]
        return f"The blocks that hold most are {', '.join(fillers)}." if fillers else ""

    def _long_axis(self) -> str:
        shape = self.request.shape or []
        longest = max(shape[1:], default=0)
        if shape[1:].count(longest) > 1 and longest >= 256 and len(shape) <= 4 and shape[-1] == longest:
            return f"The size grows with the square of the length, {longest:,}."
        return f"The long axis is {longest:,}." if longest >= 1000 else ""

    def _levers(self) -> str:
        shape = self.request.shape or []
        if self.request.for_weights and len(shape) == 2:
            return (
                f"These are weights, so the batch size plays no part: a layer maps {shape[0]:,} inputs to {shape[1]:,}"
                " units. Make it smaller; if a `Flatten` precedes a `Dense`, pool instead (`GlobalAveragePooling2D`)."
            )
        if self.request.for_weights:
            return "The weights alone do not fit: use a smaller model, or free the models that were made before it."
        if shape[:1] == [1]:
            return sentences("The batch is already 1, so shorten, crop or tile the input.", self._long_axis())
        if len(shape) >= 3 and shape[0] >= 2000:
            return f"If {shape[0]:,} is a whole dataset, pass it in batches (`model.predict`, or `Dataset.batch`)."
        batch = f" (the first axis is {shape[0]})" if len(shape) >= 3 else ""
        return (
            f"Lower the batch size{batch} and accumulate gradients, use smaller or shorter inputs, or turn on mixed"
            " precision."
        )
