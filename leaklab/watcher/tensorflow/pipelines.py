"""The stages of a tf.data pipeline, as its Python objects describe them.

No op is run, so graph mode works too.
"""

from __future__ import annotations

import math
import os
import re
import sys
from typing import Any, Mapping, Sequence

from leaklab.model.site import Site
from leaklab.recording.records import Stage
from leaklab.system import tmpfs
from leaklab.watcher.tensorflow import element_sizes, objects
from leaklab.watcher.tensorflow.object_kinds import OPAQUE, TENSOR
from leaklab.watcher.tensorflow.record_files import FileFormat, FileRecords
from leaklab.watcher.tensorflow.running_stages import BUFFERING, COLLECTING

ENDLESS = -1  # In place of a number of elements.

Files = Mapping[int, FileRecords]  # By the id of the dataset that reads them.

_MOST_STAGES = 150  # It keeps the record of a pipeline small.
_MOST_NAMES = 100_000  # Of files. Their list is copied to be read.
_READERS = ("tfrecord", "text_line", "fixed_length_record")
# These give elements just as they take them.
_PASSES_ON = ("shuffle", "cache", "prefetch", "options", "filter", "take", "skip", "repeat", "shard")
_ENDLESS_RANGE = 2**62  # `Dataset.counter` is a range up to the largest int64.
_METHOD_NAMES = {"tensor_slice": "from_tensor_slices", "tensor": "from_tensors", "generator": "from_generator"}
# These give no more elements than they take.
_NEVER_ADD_ELEMENTS = {
    *("map", "shuffle", "cache", "prefetch", "options", "filter", "take", "take_while", "scan", "ignore_errors"),
    *("model", "optimize", "restructured", "snapshot", "unique", "max_intra_op_parallelism"),
}


def flattened(dataset: Any) -> list[Any]:
    """Return a dataset and all that feed it, from the consumer to the source."""
    found: dict[int, Any] = {}
    waiting = [_unwrap(dataset)]
    while waiting and len(found) < _MOST_STAGES:
        stage = waiting.pop()
        if id(stage) not in found:
            found[id(stage)] = stage
            waiting += reversed(inputs(stage))
    return list(found.values())


def describe_stage(dataset: Any, stage_id: int, site: Site | None, files: Files) -> Stage:
    """Return what one dataset tells of itself. Its place in the pipeline is left to the caller."""
    op = operation(dataset)
    stage = Stage(stage_id, op, site, element_bytes=element_sizes.dense_bytes(dataset) or _record_bytes(dataset, files))
    if element_sizes.has_packed_parts(dataset):
        stage.packed_bytes = _packed_bytes(dataset)
        stage.unsized = stage.packed_bytes is None
        if stage.packed_bytes:
            stage.element_bytes = (stage.element_bytes or 0) + stage.packed_bytes
    if is_generator(dataset):
        stage.op = "from_generator"
    if op in BUFFERING + COLLECTING:
        stage.capacity = _capacity(dataset, op, files)
        stage.from_files = bool(files) and stage.capacity != _capacity(dataset, op, {})
    if op == "cache" and _is_on_disk(dataset):
        stage.on_disk = True
        stage.unwritten = _is_unwritten(dataset)
        path = local_path_of(dataset)
        stage.in_tmpfs = bool(path and tmpfs.mount_of(path))
    return stage


def _unwrap(dataset: Any) -> Any:
    """Return the dataset under TF1's adapters."""
    while type(dataset).__name__ == "DatasetV1Adapter":
        dataset = dataset._dataset
    return dataset


def inputs(dataset: Any) -> list[Any]:
    """Return the datasets that feed this one."""
    return [_unwrap(upstream) for upstream in dataset._inputs()]


def dataset_of(iterator: Any) -> Any:
    return vars(iterator).get("_dataset")


def operation(dataset: Any) -> str:
    """Return the name of the method that makes such a stage: `map` for `_ParallelMapDataset`."""
    name = re.sub(r"^_|Dataset(V\d)?$|Parallel", "", type(dataset).__name__)
    name = name.replace("TFRecord", "Tfrecord")
    name = re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()
    return _METHOD_NAMES.get(name, name)


def batch_size(dataset: Any) -> int:
    """Return the number of elements that a stage joins into one."""
    return _whole_number(dataset, "_batch_size") or 1


def last_batch_size(dataset: Any) -> int | None:
    """Return the size of the batches that a dataset gives, if a stage of it makes them."""
    return next(filter(None, (_whole_number(stage, "_batch_size") for stage in flattened(dataset))), None)


def elements_joined(dataset: Any) -> int | None:
    """Return how many elements a stage takes for each that it gives, or None if that varies."""
    op = operation(dataset)
    if op in ("batch", "padded_batch"):
        return _whole_number(dataset, "_batch_size")
    if op in ("variant", "map", "shuffle", "prefetch", "options"):  # The first is a function's argument.
        return 1
    return None


def current_graph() -> Any:
    """Return the graph of the function that is being traced, if any."""
    if not objects.building_graph():
        return None
    graph = sys.modules["tensorflow.python.framework.ops"].get_default_graph()
    if getattr(graph, "building_function", False):
        return graph
    return None


def graph_of_function(dataset: Any) -> Any:
    """Return the graph of a map's function, or of the one that makes a stage's inner datasets."""
    wrapper = vars(dataset).get("_map_func") or vars(dataset).get("_reduce_func")
    function = getattr(wrapper, "function", None)
    return getattr(function, "graph", None)


def is_generator(dataset: Any) -> bool:
    """Whether `from_generator` made it.

    That is a flat_map whose function makes the generator's dataset.
    """
    function = getattr(vars(dataset).get("_map_func"), "_func", None)
    return "from_generator" in getattr(function, "__qualname__", "")


def ends_on_a_device(dataset: Any) -> bool:
    """Whether it is copied to a device, as by `prefetch_to_device`. Its iterator then shows none of its stages."""
    return any(type(stage).__name__ == "_CopyToDeviceDataset" for stage in flattened(dataset))


def is_split_among_replicas(datasets: list[Any]) -> bool:
    """Whether tf.distribute cuts each batch into one for every replica. If not, each takes a whole one."""
    return any(operation(dataset).endswith("rebatch") for dataset in datasets)


def caches_in_memory(dataset: Any) -> bool:
    return operation(dataset) == "cache" and not _is_on_disk(dataset)


def _is_on_disk(cache: Any) -> bool:
    return _setting(cache, "_filename") not in (b"", "")


def local_path_of(cache: Any) -> str | None:
    """Return what the names of a cache's files begin with, if they are on this machine."""
    name = _setting(cache, "_filename")
    if not isinstance(name, (bytes, str)) or not name or "://" in os.fsdecode(name):
        return None
    return os.fsdecode(name)


def _is_unwritten(cache: Any) -> bool:
    """Whether a cache on a local disk still lacks its index, which it gets when the first pass ends."""
    path = local_path_of(cache)
    return path is not None and not os.path.exists(f"{path}.index")


def _packed_bytes(dataset: Any) -> int | None:
    """Return the bytes of the ragged and sparse tensors in one element, or None if those are not fixed."""
    op = operation(dataset)
    if op == "map":
        graph = graph_of_function(dataset)
        return graph and element_sizes.packed_by(graph)
    if op not in (*_PASSES_ON, "batch"):
        return None
    each = _packed_bytes(inputs(dataset)[0])
    return each and each * batch_size(dataset)


def _record_bytes(dataset: Any, files: Files) -> int | None:
    """Return the mean size of its elements, if they are the records of files as those were read."""
    if id(dataset) in files and element_sizes.is_one_string(dataset):
        return round(files[id(dataset)].bytes_each)
    if operation(dataset) not in (*_PASSES_ON, "batch"):
        return None
    each = _record_bytes(inputs(dataset)[0], files)
    return each and each * batch_size(dataset)


def file_format(dataset: Any) -> FileFormat | None:
    """Return how a dataset reads files, if it does."""
    op = operation(dataset)
    if op not in _READERS:
        return None
    return FileFormat(op, bool(_setting(dataset, "_compression_type")), _whole_number(dataset, "_record_bytes"))


def file_names(reader: Any) -> Sequence[bytes]:
    """Return the names that a reader, or a stage that opens readers, is given. Empty if they are not known."""
    source = _source_of_names(reader)
    while source is not None and operation(source) in _PASSES_ON:
        source = inputs(source)[0]
    if source is None or operation(source) != "from_tensor_slices" or len(source._tensors) != 1:
        return []
    names = source._tensors[0]
    if names.dtype.name != "string" or names.shape.rank != 1 or (_number_of_slices(source) or 0) > _MOST_NAMES:
        return []
    values = _constant(names)
    if values is None:
        return []
    return list(values)


def _source_of_names(reader: Any) -> Any:
    names = _unwrap(vars(reader).get("_filenames"))
    if hasattr(names, "_inputs"):
        return names
    return next(iter(inputs(reader)), None)


def _capacity(dataset: Any, op: str, files: Files) -> int | None:
    """Return how many elements a stage can hold: ENDLESS, or None if that is unknown."""
    supply = most_elements(inputs(dataset)[0], files)
    if op in ("cache", *COLLECTING):
        return supply
    size = _buffer_size(dataset)
    if size is None and op == "prefetch":  # TensorFlow tunes its size.
        return None
    if size is None:  # A shuffle of the whole dataset.
        return supply
    if supply is None or supply == ENDLESS:
        return size
    return min(size, supply)


def _buffer_size(dataset: Any) -> int | None:
    """Return the size that the program gave to a buffer.

    None for AUTOTUNE and the like, which are negative.
    """
    size = _whole_number(dataset, "_buffer_size")
    if size is None or size <= 0:
        return None
    return size


def most_elements(dataset: Any, files: Files | None = None) -> int | None:
    """Return an upper bound on the number of a dataset's elements, ENDLESS, or None if that is unknown.

    With `files`, the number of their records is an estimate.
    """
    if files and id(dataset) in files:
        names = most_elements(_source_of_names(dataset))
        if names is None or names == ENDLESS:
            return names
        return round(names * files[id(dataset)].in_a_file)
    op = operation(dataset)
    if op == "range":
        return _length_of_range(dataset)
    if op == "from_tensor_slices":
        return _number_of_slices(dataset)
    if op == "from_tensors":
        return 1
    if op == "random":
        return ENDLESS
    if op == "assert_cardinality":
        return _whole_number(dataset, "_expected_cardinality")
    supplies = [most_elements(upstream, files) for upstream in inputs(dataset)]
    return _most_made_from(supplies, dataset, op)


def _length_of_range(dataset: Any) -> int | None:
    start = _whole_number(dataset, "_start")
    stop = _whole_number(dataset, "_stop")
    step = _whole_number(dataset, "_step")
    if start is None or stop is None or not step:
        return None
    if stop >= _ENDLESS_RANGE:
        return ENDLESS
    return len(range(start, stop, step))


def _number_of_slices(dataset: Any) -> int | None:
    shape = dataset._tensors[0].shape
    if not shape.rank:
        return None
    length: int | None = shape.as_list()[0]
    return length


def _most_made_from(supplies: list[int | None], dataset: Any, op: str) -> int | None:
    """As `most_elements`, for a stage whose inputs have at most these numbers of elements."""
    finite = [supply for supply in supplies if supply is not None and supply != ENDLESS]
    if op == "take":
        taken = _whole_number(dataset, "_count")
        if taken is not None and taken >= 0:
            return min([taken, *finite])
    if op == "repeat":
        return _repeated(supplies[0], _whole_number(dataset, "_count"))
    if op == "zip":
        return _shortest(supplies, finite)
    if ENDLESS in supplies and op != "take_while":
        return ENDLESS
    if not supplies or finite != supplies:
        return None

    supply = finite[0]
    if op in ("batch", "padded_batch"):
        return math.ceil(supply / batch_size(dataset))
    if op == "shard":
        shards = _whole_number(dataset, "_num_shards") or 1
        return math.ceil(supply / shards)
    if op == "skip":
        skipped = _whole_number(dataset, "_count") or 0
        return max(supply - skipped, 0)
    if op == "concatenate":
        return sum(finite)
    if op in _NEVER_ADD_ELEMENTS:
        return supply
    return None


def _repeated(supply: int | None, times: int | None) -> int | None:
    if ENDLESS in (supply, times):
        return ENDLESS
    if supply is None or times is None:
        return None
    return supply * times


def _shortest(supplies: list[int | None], finite: list[int]) -> int | None:
    if finite:
        return min(finite)
    if None in supplies:
        return None
    return ENDLESS


def _whole_number(dataset: Any, name: str) -> int | None:
    value = _setting(dataset, name)
    if isinstance(value, int):
        return value
    return None


def _setting(dataset: Any, name: str) -> Any:
    """Return an attribute of a dataset as a Python value. Most are kept as constant tensors."""
    value = vars(dataset).get(name)
    if objects.kind_of(type(value)) in (TENSOR, OPAQUE):
        value = _constant(value)
    if hasattr(value, "item") and getattr(value, "size", 0) == 1:
        return value.item()
    return value


def _constant(tensor: Any) -> Any:
    return sys.modules["tensorflow.python.framework.tensor_util"].constant_value(tensor)
