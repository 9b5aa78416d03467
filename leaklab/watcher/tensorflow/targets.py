"""The functions that leaklab wraps or looks for. Where versions differ, a list names each home."""

from __future__ import annotations

from leaklab.watcher.core.patching import Target

_TF = "tensorflow.python."
_FUNCTIONS = _TF + "eager.polymorphic_function."
_ITERATORS = _TF + "data.ops.iterator_ops"
_DATASETS = _TF + "data.ops.dataset_ops"
_TAPES = _TF + "eager.backprop"
_CALLBACKS = ["keras.src.callbacks.callback_list", "keras.src.callbacks", "keras.callbacks", "tf_keras.src.callbacks"]

FUNCTION_CALL = [Target(_FUNCTIONS + "polymorphic_function", "Function.__call__")]
CONCRETE_CALL = [Target(_FUNCTIONS + "concrete_function", "ConcreteFunction.__call__"),
                 Target(_FUNCTIONS + "monomorphic_function", "ConcreteFunction.__call__")]  # fmt: skip
SESSION_RUN = [Target(_TF + "client.session", "BaseSession.run")]
GRADIENT = [Target(_TAPES, "GradientTape.gradient")]
NEXT_ELEMENT = [Target(_ITERATORS, "OwnedIterator.__next__")]
CHECKPOINT = [
    Target(_TF + "checkpoint.checkpoint", "Checkpoint._write"),
    Target(_TF + "training.saver", "Saver.save"),
    Target("keras.src.saving.saving_lib", "save_model"),
    Target("keras.src.saving.saving_lib", "save_weights_only"),
]
KERAS_BATCH_END = {
    phase: [Target(module, f"CallbackList.on_{name}_batch_end") for module in _CALLBACKS]
    for phase, name in (("train", "train"), ("eval", "test"), ("predict", "predict"))
}

TRACE = [
    Target(_FUNCTIONS + "tracing_compilation", "_create_concrete_function"),
    Target(_FUNCTIONS + "tracing_compiler", "TracingCompiler._create_concrete_function"),  # Up to 2.13.
]
NEW_DATASET = [Target(_DATASETS, "DatasetV2.__init__")]
NEW_ITERATOR = [Target(_ITERATORS, "OwnedIterator._create_iterator")]
NEW_GRAPH_ITERATOR = [
    Target(_DATASETS, "DatasetV1._make_one_shot_iterator"),
    Target(_DATASETS, "DatasetV1._make_initializable_iterator"),
]
NEW_QUEUE = [
    Target(_TF + "ops.data_flow_ops", f"{kind}Queue.__init__") for kind in ("FIFO", "PaddingFIFO", "RandomShuffle")
]
NEW_VARIABLE = [Target(_TF + "ops.resource_variable_ops", "ResourceVariable._init_from_args")]
RESTORED_VARIABLE = [Target(_TF + "ops.resource_variable_ops", "UninitializedVariable.__init__")]
TAPE_ENTER = [Target(_TAPES, "GradientTape.__enter__")]
NEW_ERROR = [
    Target(_TF + "framework.errors_impl", f"{name}Error.__init__") for name in ("ResourceExhausted", "Internal")
]
OPERATION_SEED = [Target(_TF + "eager.context", "Context._internal_operation_seed")]

# The frames in which a thread waits for TensorFlow: a file's name and the start of a function's, to the kind of wait.
WAITS = {
    ("gen_dataset_ops.py", "iterator_get_next"): "iterator",
    ("gen_data_flow_ops.py", "queue_dequeue"): "tf-queue",
    ("gen_data_flow_ops.py", "queue_enqueue"): "tf-queue",
    ("execute.py", "quick_execute"): "function",
    ("session.py", "_call_tf_sessionrun"): "session",
    ("server_lib.py", "join"): "requests",
    ("checkpoint_utils.py", "wait_for_new_checkpoint"): "requests",
}

# Each probe, with the wrappers that it cannot do without.
NEEDED = {
    "tf.function steps": FUNCTION_CALL,
    "session steps": SESSION_RUN,
    "gradient steps": GRADIENT,
    "dataset steps": NEXT_ELEMENT,
    "traces": TRACE,
    "dataset lines": NEW_DATASET,
    "pipelines": NEW_ITERATOR,
    "variables": NEW_VARIABLE,
    "tapes": TAPE_ENTER,
    "seeded ops": OPERATION_SEED,
    "out-of-memory errors": NEW_ERROR,
}


def missing() -> list[str]:
    """The probes for which the imported TensorFlow has no hook."""
    return [probe for probe, targets in NEEDED.items() if not any(target.find() for target in targets)]
