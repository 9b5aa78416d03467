"""Why a device's allocator ran out. Each cause is a function, and the first that applies counts."""

from __future__ import annotations

import re

from leaklab.logs import thresholds
from leaklab.logs.causes.device_shortage import LIBRARIES, DeviceShortage
from leaklab.logs.causes.wording import amount, code, sentences, stated
from leaklab.logs.parse.allocator_dump import AllocatorDump
from leaklab.logs.parse.context_messages import Clue
from leaklab.logs.parse.oom_messages import Grade
from leaklab.logs.parse.request import LoggedRequest
from leaklab.logs.parse.scan import LoggedFailure, LogScan
from leaklab.model.result import Finding
from leaklab.model.units import counted

_MOST_PROCESSES = 3  # Of a pasted nvidia-smi, in a sentence and in the evidence.
_GROWTH = "memory growth (`TF_FORCE_GPU_ALLOW_GROWTH=true`, or `set_memory_growth`)"
_NUMBERED_MODEL = re.compile(r"(?:^|/)(?:sequential|model|functional)_(\d{1,6})")


def causes(request: LoggedRequest, failure: LoggedFailure, scan: LogScan) -> list[Finding]:
    """The one cause of a failure on a device."""
    shortage = DeviceShortage(request, failure, scan)
    rules = (
        _held_by_another_process,
        _whole_array_copied,
        _never_fits,
        _one_phase_needs_more,
        _fragmented,
        _models_pile_up,
        _tensors_pile_up,
        _larger_input,
        _library_cannot_start,
    )
    for rule in rules:
        if finding := rule(shortage):
            return [finding]
    return [_simply_full(shortage)]


def _held_by_another_process(shortage: DeviceShortage) -> Finding | None:
    restriction = shortage.share.other_holder()
    if not restriction:
        return None
    card = shortage.share.card_bytes or shortage.dump.figures.get("card_total")
    if card and shortage.size > card:
        return None
    processes = shortage.scan.clues.all("card process")
    summary = sentences(
        "Another process most likely holds the GPU.",
        restriction.sentence,
        _largest_processes(processes),
    )
    fix = (
        "See with `nvidia-smi` what holds the card, and end it: an idle notebook kernel is enough."
        " Give each worker its own GPU with `CUDA_VISIBLE_DEVICES` or `set_visible_devices`;"
        f" if they must share, turn on {_GROWTH} in all of them."
        " A smaller batch size or a new CUDA is unlikely to help."
    )
    lines = restriction.lines + [row.line for row in processes[:_MOST_PROCESSES]]
    return shortage.finding("device-shared", summary, fix, lines)


def _largest_processes(rows: list[Clue]) -> str:
    """Name the largest holders in a pasted `nvidia-smi`."""
    if not rows:
        return ""
    largest = sorted(rows, key=lambda row: -row.bytes("used"))[:_MOST_PROCESSES]
    listed = []
    for row in largest:
        used = amount(row.bytes("used"))
        listed.append(f"{code(row.said['name'])} (pid {row.said['pid']}, {used})")
    return f"nvidia-smi lists {', '.join(listed)}."


def _whole_array_copied(shortage: DeviceShortage) -> Finding | None:
    """Blame an array that goes to the device in one piece, as those given to `fit` do."""
    size = shortage.size
    if not _makes_a_constant(shortage) or shortage.request.for_weights:
        return None
    if size and size < thresholds.WHOLE_ARRAY * (shortage.limit or thresholds.MODEST_CARD):
        return None
    array = "A whole array"
    if not size:
        array += ", most likely the dataset,"
    summary = (
        f"{array} is copied to the {shortage.device_name} as one tensor{shortage.when}, and there is no room for it."
    )
    padding = -size % thresholds.BFC_ALIGNMENT
    if copies := shortage.dump.counts_by_size.get(size + padding):
        blocks = counted(copies, "block")
        summary += f" The pool already holds {blocks} of this size, perhaps from earlier calls."
    fix = (
        "The batch size plays no part. Feed batches from a generator or `keras.utils.PyDataset`,"
        ' or build the `tf.data.Dataset` (`from_tensor_slices`) under `with tf.device("CPU"):`'
        " to keep the array in host RAM."
    )
    return stated(shortage.finding("oversized-request", summary, fix), by_the_log=bool(size))


def _makes_a_constant(shortage: DeviceShortage) -> bool:
    if shortage.request.op == "_EagerConst":
        return True
    crash = shortage.failure.crash
    if shortage.request.first.name != "copy" or crash is None:
        return False
    return any("convert" in name for name in crash.functions)


def _never_fits(shortage: DeviceShortage) -> Finding | None:
    if shortage.request.first.name in LIBRARIES:
        return None
    limit = shortage.limit or shortage.share.card_bytes
    if shortage.size <= (limit or thresholds.LARGEST_CARD):
        return None
    whole = "nearly any card has"
    fix = _how_to_shrink(shortage.request)
    if limit:
        whole = f"the whole pool of {amount(limit)}"
        fix = f"It must shrink to under {limit / shortage.size:.0%} of its size. {fix}"
    summary = (
        f"One request{shortage.when} is for more than {whole}, so it can never fit:"
        " neither a leak nor fragmentation matters."
    )
    return stated(shortage.finding("oversized-request", summary, fix))


def _one_phase_needs_more(shortage: DeviceShortage) -> Finding | None:
    if not shortage.request.only_failed_outside_training:
        return None
    phase = shortage.request.phase
    summary = (
        f"Training fitted, and the {shortage.device_name} ran out{shortage.when}:"
        " that phase needs more than a training step does."
    )
    if phase == "checkpointing":
        fix = "Save from the host: copy the weights there first, or keep optimizer state out of the checkpoint."
    else:
        fix = (
            f"Shrink what {phase} gets: a smaller validation batch size, shorter or smaller"
            " examples, and never a whole set in one call."
            " `predict` keeps all its outputs on the device, so call it in parts."
        )
    return shortage.finding("phase-spike", summary, f"{fix} The training settings can stay.")


def _fragmented(shortage: DeviceShortage) -> Finding | None:
    free = shortage.free_bytes
    limit = shortage.limit
    hole = shortage.dump.largest_hole
    if not limit or not _is_ample(free, shortage.size, limit):
        return None
    if hole and hole >= shortage.size:
        return None
    # The driver refused, so what looks free may never have been this job's.
    if "card_total" in shortage.dump.figures:
        return None
    if "driver" in shortage.scan.warnings and not shortage.dump.reserved:
        return None
    pieces = "evidently not in one piece"
    if hole:
        pieces = f"the largest hole is {amount(hole)}"
    summary = (
        f"Fragmentation, not a full {shortage.device_name}: {amount(free)} of {amount(limit)} is free, but {pieces}."
    )
    fix = []
    if shortage.request.memory == "gpu" and not shortage.failure.has("async"):
        fix.append(
            "Set `TF_GPU_ALLOCATOR=cuda_malloc_async`, and turn memory growth off so that the pool is one region."
        )
    fix.append("If shapes vary, bucket or cap the lengths so that freed blocks fit the next request.")
    fix.append("A smaller batch size also leaves larger holes.")
    found = shortage.finding("fragmentation", summary, sentences(*fix), with_usage=False)
    return stated(found, by_the_log=bool(hole))


def _is_ample(free: int, size: int, limit: int) -> bool:
    """Whether so much is free that a request of this size should have fitted."""
    if not size or free < size:
        return False
    if free > thresholds.AMPLY_FREE * limit:
        return True
    return free > thresholds.FAIRLY_FREE * limit and free > thresholds.ROOM_TO_SPARE * size


def _models_pile_up(shortage: DeviceShortage) -> Finding | None:
    request = shortage.request
    models = request.progress.models
    # Keras numbers the models of a process, from the second on.
    if numbered := _NUMBERED_MODEL.search(request.op or ""):
        models = max(models, int(numbered[1]) + 1)
    if models < thresholds.MANY_MODELS or not request.progress.trained:
        return None
    if shortage.size > thresholds.SMALL_AMONG_MODELS * (shortage.limit or thresholds.MODEST_CARD):
        return None
    summary = (
        f"The {shortage.device_name} ran out on a small request after about {models} models in one"
        " process, so earlier ones are probably still alive."
    )
    fix = (
        "Drop every reference to a finished model and its History, then call"
        " `keras.backend.clear_session()` and `gc.collect()`;"
        " or run each trial in a process of its own."
    )
    return shortage.finding("model-churn", summary, fix)


def _tensors_pile_up(shortage: DeviceShortage) -> Finding | None:
    in_use = shortage.dump.figures.get("in_use")
    blocks = shortage.dump.live_blocks()
    steps = shortage.request.progress.step or 0
    if not (in_use and blocks) or steps < thresholds.STEPS_TO_PILE_UP:
        return None
    size, count = blocks[0]
    if count < thresholds.PILED_BLOCKS or size * count <= thresholds.PILED_SHARE * in_use:
        return None
    summary = (
        f"The {shortage.device_name} filled up{shortage.when},"
        f" with {count:,} live blocks of {amount(size)} each."
        " That looks like a leak: something keeps a tensor from each step."
    )
    fix = (
        "Look for a list or dict that collects tensors of that size, and keep `float(x)` or"
        " `x.numpy()` instead. `leaklab run` names the holder."
        " A smaller batch size only delays the failure."
    )
    return shortage.finding("python-container", summary, fix)


def _larger_input(shortage: DeviceShortage) -> Finding | None:
    request = shortage.request
    if not request.progress.well_under_way or request.for_weights or not _is_outlier(shortage):
        return None
    summary = (
        f"Earlier steps fitted, and the {shortage.device_name} ran out{shortage.when}:"
        " most likely on an input that is larger than the rest."
    )
    granted = shortage.dump.figures.get("largest_granted")
    if granted and shortage.size > granted:
        summary += f" No earlier request was above {amount(granted)}."
    fix = sentences(
        "Cap, crop or filter the longest examples, or bucket by length with a smaller batch size for long ones.",
        _long_axis(request.shape or []),
        "If all inputs have one shape, memory is growing instead: `leaklab run` shows which.",
    )
    return shortage.finding("outlier-input", summary, fix)


def _is_outlier(shortage: DeviceShortage) -> bool:
    """Whether the request or its step is larger than those before."""
    if not shortage.size:
        return False
    if granted := shortage.dump.figures.get("largest_granted"):
        return shortage.size > thresholds.NEW_SIZE * granted or _is_one_big_step(shortage.dump)
    large = thresholds.OUTLIER * (shortage.limit or thresholds.COMMON_CARD)
    return shortage.size >= large and shortage.request.shape is not None


def _is_one_big_step(dump: AllocatorDump) -> bool:
    """Whether a few large blocks make a peak that is higher than ever, as no slow leak does."""
    in_use = dump.figures.get("in_use", 0)
    if in_use < thresholds.AT_PEAK * dump.figures.get("peak", 0):
        return False
    large = thresholds.LARGE_BLOCK * in_use
    in_large_blocks = sum(size * count for size, count in dump.live_blocks() if size > large)
    return in_large_blocks > thresholds.HELD_BY_LARGE_BLOCKS * in_use


def _library_cannot_start(shortage: DeviceShortage) -> Finding | None:
    library = shortage.request.first.name
    if library not in ("cuDNN", "cuBLAS", "cuSOLVER") or shortage.request.progress.trained:
        return None
    if shortage.failure.follows_warning("workspace"):
        return None
    summary = (
        f"{library} needs GPU memory of its own, outside TensorFlow's pool, and probably found"
        " none: TensorFlow reserves nearly the whole card at the start,"
        " and another process may hold the rest."
    )
    fix = f"Turn on {_GROWTH}, and check with `nvidia-smi` that no other process holds the card."
    if shortage.request.first.grade is not Grade.FAILURE:
        fix += f" If that changes nothing, check that the {library} version suits this TensorFlow."
    return shortage.finding("device-full", summary, fix)


def _simply_full(shortage: DeviceShortage) -> Finding:
    summary = f"The {shortage.device_name} is full."
    fix = [_how_to_shrink(shortage.request)]
    if 0 < shortage.size < thresholds.SMALL_REQUEST and "in_use" not in shortage.dump.figures:
        summary += " The request is small, so there was almost no room left."
        if not shortage.share.device:
            fix.append("Check with `nvidia-smi` whether another process holds the card.")
    if shortage.request.progress.well_under_way:
        fix.append("Since earlier steps fitted, memory may be growing or inputs may vary: `leaklab run` shows which.")
    if shortage.dump.chunks and shortage.free_bytes < shortage.size:
        fix.append("`cuda_malloc_async` will not help.")
    # After steps that fitted, a full pool is only the symptom.
    is_proved = "in_use" in shortage.dump.figures and not shortage.request.progress.trained
    return stated(shortage.finding("device-full", summary, sentences(*fix)), by_the_log=is_proved)


def _how_to_shrink(request: LoggedRequest) -> str:
    """The advice that suits the request's shape."""
    shape = request.shape or []
    if request.for_weights:
        return _how_to_shrink_weights(shape)
    if shape and shape[0] == 1:
        advice = "The batch is already 1, so shorten, crop or tile the input."
        return sentences(advice, _long_axis(shape))
    batch_size = "the batch size"
    if len(shape) >= thresholds.AXES_OF_A_BATCH:
        if shape[0] >= thresholds.WHOLE_DATASET:
            return f"If {shape[0]:,} is a whole dataset, pass it in batches (`model.predict`, or `Dataset.batch`)."
        batch_size += f" (the first axis is {shape[0]})"
    return f"Lower {batch_size} and accumulate gradients, use smaller or shorter inputs, or turn on mixed precision."


def _how_to_shrink_weights(shape: list[int]) -> str:
    if len(shape) != 2:
        return "The weights alone do not fit: use a smaller model, or free the models that were made before it."
    inputs, units = shape
    return (
        f"These are weights, so the batch size plays no part: a layer maps {inputs:,} inputs to"
        f" {units:,} units. Make it smaller; if a `Flatten` precedes a `Dense`, pool instead"
        " (`GlobalAveragePooling2D`)."
    )


def _long_axis(shape: list[int]) -> str:
    """Point out an axis after the batch's that is unusually long, if there is one."""
    axes = shape[1:]
    longest = max(axes, default=0)
    ends_in_a_square = axes.count(longest) > 1 and axes[-1] == longest
    may_be_attention = ends_in_a_square and len(shape) <= thresholds.AXES_OF_ATTENTION
    if may_be_attention and longest >= thresholds.SQUARED_AXIS:
        return f"The size grows with the square of the length, {longest:,}."
    if longest >= thresholds.LONG_AXIS:
        return f"The long axis is {longest:,}."
    return ""
