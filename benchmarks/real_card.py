"""The checks that need a real NVIDIA card: python benchmarks/real_card.py [CHECK ...]

It needs nvidia-ml-py, and JAX or TensorFlow. A check that needs more is skipped, and says so. Some checks fill the
card for a few seconds, so run it on one that nobody else uses. The exit status is 1 if a check fails.
"""

import argparse
import contextlib
import ctypes
import importlib.metadata
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

from leaklab.analysis import thresholds
from leaklab.analysis.gpu import neighbours
from leaklab.model.units import GB, MB, size
from leaklab.recording import records
from leaklab.recording.contents import Recording
from leaklab.system import cuda, nvml

GPU = "GPU:0"
MIB = 2**20
TAKES_WHAT_IT_NEEDS = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "TF_FORCE_GPU_ALLOW_GROWTH": "true"}

# What a program calls to make an array on the card, in each framework.
ONES = {
    "jax": "import jax\nones = lambda count: jax.numpy.ones(count).block_until_ready()\n",
    "tensorflow": "import tensorflow as tf\nones = lambda count: tf.ones([count])\n",
}
# TensorFlow's pool of pinned memory gets its regions by the same call.
PINS = """
    import ctypes, time, leaklab
    ones(1)
    cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0), cuda.cuCtxSetCurrent(context)
    for step in range(300):
        block = ctypes.c_void_p()
        assert cuda.cuMemHostAlloc(ctypes.byref(block), ctypes.c_size_t(4 * 2**20), 1) == 0
        if FREES:
            cuda.cuMemFreeHost(block)
        time.sleep(0.02)
        leaklab.step()
"""
SUMS = """
    import time
    total = 0.0
    for step in range(600):
        total += float((ones(1000) * step)[0])
        time.sleep(0.01)
    print("result", total)
"""
KERAS_FIT = """
    import hashlib, keras, numpy
    keras.utils.set_random_seed(1)
    x = numpy.random.default_rng(0).normal(size=(4096, 64)).astype("float32")
    model = keras.Sequential([keras.Input((64,)), keras.layers.Dense(64, "relu"), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    model.fit(x, x[:, :1], batch_size=32, epochs=10, verbose=0)
    print("result", hashlib.sha256(b"".join(weight.tobytes() for weight in model.get_weights())).hexdigest())
"""
TENSORS_KEPT = """
    import tensorflow as tf
    card = tf.config.list_physical_devices("GPU")[0]
    tf.config.set_logical_device_configuration(card, [tf.config.LogicalDeviceConfiguration(2048)] * 2)
    double, kept = tf.function(lambda x: 2 * x), []
    for step in range(300):
        kept.append(double(tf.ones([2**18])))
"""
CACHED_BATCHES = """
    import tensorflow as tf
    clips = tf.data.Dataset.range(10**6).map(lambda i: tf.random.stateless_uniform([2**16], [i, 1]))
    clips = clips.batch(4).cache()
    if TO_THE_CARD:
        clips = clips.apply(tf.data.experimental.prefetch_to_device("/gpu:0"))
    for step, batch in zip(range(1500), clips):
        tf.reduce_sum(batch)
"""


class SkippedError(Exception):
    """This machine lacks what a check needs."""


class FailedError(Exception):
    """The card, or leaklab on it, did not do what was expected."""


def expect(holds, measured):
    if not holds:
        raise FailedError(measured)
    return measured


def is_installed(package):
    return importlib.util.find_spec(package) is not None


def need(*packages):
    for package in packages:
        if not is_installed(package):
            raise SkippedError(f"no {package}")


def framework():
    return next((name for name in ("tensorflow", "jax") if is_installed(name)), None)


class Context:
    """A CUDA context, which allocates as a framework's pool does."""

    def __init__(self):
        self._cuda = ctypes.CDLL("libcuda.so.1")
        context = ctypes.c_void_p()
        if self._cuda.cuInit(0) or self._cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0):
            raise SystemExit("CUDA does not start")
        self._cuda.cuCtxSetCurrent(context)

    @contextlib.contextmanager
    def holding(self, count):
        """Yield whether the card granted so many bytes."""
        address = ctypes.c_uint64()
        is_granted = self._cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(count)) == 0
        yield is_granted
        if is_granted:
            self._cuda.cuMemFree_v2(address)


def read_the_card():
    cards = nvml.Cards()
    found = cards.changed({GPU: 0})
    expect(found, f"NVML does not answer: {cards.unread}")
    return found[0]


@contextlib.contextmanager
def neighbour(count):
    """Yield the id of another process that holds so many bytes of the card."""
    command = [sys.executable, __file__, "--hold", str(count)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        expect(process.stdout.readline().strip() == "True", f"the neighbour did not get {size(count)}")
        yield process.pid


def held_by_others(card, device, *others):
    return neighbours.held_by_others(card, Recording(records.Header(mode="run")).with_records([device, *others]))


def others_are_blamed(device, in_use, request):
    """Ask the rules about a refusal on the card as it is now."""
    card = read_the_card()
    failure = records.Exhaustion(1, 1, "ResourceExhaustedError", GPU, bytes=request, in_use=in_use, peak=in_use)
    held = held_by_others(card, device, failure)
    return neighbours.are_in_the_way(failure, device, card, held), held


def run(source, watched=True, **variables):
    """Run a program. Returns the lines that it printed as its result, and leaklab's."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "job.py").write_text(source)
        command = [sys.executable, "job.py"]
        if watched:
            command[1:1] = ["-m", "leaklab", "run", "-o", "job.leaklab", "--json", "job.json"]
        environment = {**os.environ, **TAKES_WHAT_IT_NEEDS, **variables}
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
        expect(done.returncode == 0, f"exit status {done.returncode}: {done.stderr[-600:]}")
        printed = [line for line in done.stdout.splitlines() if line.startswith("result")]
        if not watched:
            return printed, None
        return printed, json.loads(Path(folder, "job.json").read_text())


def top_of(result):
    return next(iter(result["findings"]), {})


def is_near(measured, true):
    return abs((measured or 0) - true) <= 0.25 * true


def unharmed_and_told(source, backend, **variables):
    bare, _ = run(source, watched=False, **variables)
    watched, result = run(source, **variables)
    expect(bare and watched == bare, f"it printed {watched}, and {bare} without leaklab")
    expect(any(backend in sentence for sentence in result["unseen"]), f"unseen: {result['unseen']}")
    return expect(result["verdict"] == "steady", f"the same result; {result['summary']}")


def uuid():
    """CUDA's UUID leads to a card in NVML."""
    import pynvml

    read_the_card()
    uuids = [pynvml.nvmlDeviceGetUUID(pynvml.nvmlDeviceGetHandleByIndex(n)) for n in range(pynvml.nvmlDeviceGetCount())]
    return expect(f"GPU-{cuda.uuid_of(0)}" in uuids, f"NVML lists {len(uuids)}")


def own_bytes():
    """What this process allocates is put down to it, and not to others."""
    with Context().holding(4 * GB):
        card = read_the_card()
    others = held_by_others(card, records.Device(GPU, 4 * GB, at_once=True))
    measured = f"own {card.own}, listed {card.sizes}, used {card.used}, put down to others {others}"
    return expect(others < thresholds.CUDA_CONTEXT and card.used > 4 * GB, measured)


def named_neighbour():
    """Another process is sized, and named where the driver gives this system's process ids."""
    with neighbour(4 * GB) as pid:
        card = read_the_card()
    others = held_by_others(card, records.Device(GPU, MB, at_once=True))
    expect(card.sizes or [other.pid for other in card.others] == [pid], f"{card.others} is not pid {pid}")
    return expect(4 * GB <= others <= 4 * GB + 2 * thresholds.CUDA_CONTEXT, f"{others} for 4 GB; {card.others}")


def container():
    """In a namespace of process ids, this process outside it counts as another, and the one inside does not."""
    inside = ["unshare", "--pid", "--fork", "--mount-proc"]
    if subprocess.run([*inside, "true"], capture_output=True, check=False).returncode:
        raise SkippedError("no right to make a namespace")
    with Context().holding(8 * GB):
        card = records.Card(**json.loads(subprocess.check_output([*inside, sys.executable, __file__, "--read"])))
    others = held_by_others(card, records.Device(GPU, 2 * GB, at_once=True))
    measured = f"own {card.own}, listed {card.sizes}, named {len(card.others)}, others {others} for 8 GB"
    return expect(8 * GB <= others <= 8 * GB + 2 * thresholds.CUDA_CONTEXT, measured)


def late_neighbour():
    """A pool that may still grow is refused, because another process has filled the card."""
    card = read_the_card()
    device = records.Device(GPU, card.total - card.used)
    with neighbour(card.total - card.used - 2 * GB), Context().holding(3 * GB) as is_granted:
        blamed, held = others_are_blamed(device, 0, 3 * GB)
    return expect(blamed and not is_granted, f"granted {is_granted}, blamed {blamed}, others {size(held)}")


def idle_neighbour():
    """A pool with a cap of its own is refused, while the card has room."""
    with neighbour(read_the_card().total // 3), Context().holding(2 * GB):
        blamed, held = others_are_blamed(records.Device(GPU, 2 * GB, at_once=True), GB, 3 * GB)
    return expect(held and not blamed, f"blamed {blamed}, others {size(held)}")


def pinned_leak():
    """Pinned host memory that piles up by 4.2 MB a step is a leak."""
    _, result = run(f"{ONES[framework()]}FREES = False{textwrap.dedent(PINS)}")
    rate = sum(result["ledger"].values()) / result["steps"]
    holds = result["verdict"] == "leak" and is_near(rate, 4 * MIB)
    return expect(holds, f"{result['summary'].partition(';')[0]}. {top_of(result).get('summary')}")


def pinned_and_freed():
    """The same memory, freed in each step, is none."""
    _, result = run(f"{ONES[framework()]}FREES = True{textwrap.dedent(PINS)}")
    return expect(result["verdict"] == "steady", result["summary"])


def plain_jax():
    """A JAX job computes the same, and is told what was not seen."""
    need("jax")
    return unharmed_and_told(ONES["jax"] + textwrap.dedent(SUMS), "JAX")


def keras_on_jax():
    """So does Keras on JAX."""
    need("keras", "jax")
    return unharmed_and_told(textwrap.dedent(KERAS_FIT), "JAX", KERAS_BACKEND="jax")


def keras_on_torch():
    """So does Keras on PyTorch."""
    need("keras", "torch")
    return unharmed_and_told(textwrap.dedent(KERAS_FIT), "PyTorch", KERAS_BACKEND="torch")


def tensorflow_leak():
    """Tensors that pile up on one of two logical GPUs are a leak there, and both are found on their card."""
    need("tensorflow")
    _, result = run(textwrap.dedent(TENSORS_KEPT), TF_FORCE_GPU_ALLOW_GROWTH="false")
    top = top_of(result)
    expect(all(result["devices"][name]["card_bytes"] for name in (GPU, "GPU:1")), str(result["devices"]))
    return expect((top.get("memory"), top.get("holder")) == ("gpu", "kept"), result["summary"])


def tensorflow_cache(to_the_card=False):
    """A cache of batches, which TensorFlow pins, is named."""
    need("tensorflow")
    _, result = run(f"TO_THE_CARD = {to_the_card}{textwrap.dedent(CACHED_BATCHES)}")
    top = top_of(result)
    return expect(top.get("kind") == "dataset-cache" and is_near(top["bytes_per_step"], MIB), result["summary"])


def tensorflow_prefetch():
    """It is named before `prefetch_to_device` too."""
    return tensorflow_cache(to_the_card=True)


CHECKS = {
    check.__name__: check
    for check in (
        *(uuid, own_bytes, named_neighbour, container, late_neighbour, idle_neighbour, pinned_leak, pinned_and_freed),
        *(plain_jax, keras_on_jax, keras_on_torch, tensorflow_leak, tensorflow_cache, tensorflow_prefetch),
    )
}


def describe_the_machine():
    import pynvml

    card = read_the_card()
    print(f"{card.name}, {size(card.total)}, driver {pynvml.nvmlSystemGetDriverVersion()}")
    for package in filter(is_installed, ("tensorflow", "jax", "torch", "keras")):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            print(package, importlib.metadata.version(package))


def passes(name):
    try:
        print(f"passed   {name}: {CHECKS[name]()}", flush=True)
    except SkippedError as reason:
        print(f"skipped  {name}: {reason}", flush=True)
    except FailedError as reason:
        print(f"FAILED   {name}: {reason}\n         {CHECKS[name].__doc__}", flush=True)
        return False
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=", ".join(CHECKS))
    parser.add_argument("--hold", type=int, help=argparse.SUPPRESS)  # The parts that other processes play.
    parser.add_argument("--read", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.checks) - set(CHECKS):
        parser.error(f"there is no check {min(unknown)}")
    if not (is_installed("pynvml") and framework()):
        parser.error("it needs nvidia-ml-py, and JAX or TensorFlow")
    try:
        context = Context()
    except OSError as error:
        parser.error(f"it needs NVIDIA's driver: {error}")
    if options.hold:
        with context.holding(options.hold) as is_granted:
            print(is_granted, flush=True)
            sys.stdin.read()
        return 0
    if options.read:
        with context.holding(2 * GB):
            print(json.dumps(vars(read_the_card()), default=vars))
        return 0
    describe_the_machine()
    outcomes = [passes(name) for name in options.checks or CHECKS]
    return int(not all(outcomes))


if __name__ == "__main__":
    sys.exit(main())
