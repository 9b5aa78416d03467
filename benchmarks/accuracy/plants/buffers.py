"""Replay buffers whose ceiling stands in the source. Each comes in two forms: full halfway, and still filling."""

from dataclasses import replace
from functools import partial

from .healthy import healthy
from .plant import Needs

buffer = partial(healthy, kinds=("python-container",), needs=Needs.PYTHON)

_STYLES = [
    buffer(
        "deque",
        setup="replay = collections.deque(maxlen=$capacity)  # <-",
        body='replay.append(np.ones($floats, "float32"))  # <-',
    ),
    buffer(
        "list-with-ring-index",
        setup="""
            class Experience:
                def __init__(self, capacity):
                    self.capacity = capacity
                    self.items = []  # <-
                    self.position = 0

                def push(self, transition):
                    if len(self.items) < self.capacity:
                        self.items.append(None)  # <-
                    self.items[self.position] = transition  # <-
                    self.position = (self.position + 1) % self.capacity

            experience = Experience($capacity)
        """,
        body='experience.push((np.ones($floats, "float32"), step))  # <-',
    ),
    buffer(
        "list-that-drops-its-oldest",
        setup="""
            MAX_MEMORY = $capacity
            remembered = []  # <-
        """,
        body="""
            remembered.append(np.ones($floats, "float32"))  # <-
            if len(remembered) > MAX_MEMORY:
                del remembered[0]
        """,
    ),
    buffer(
        "reservoir",
        setup="""
            settings = {"reservoir_size": $capacity}
            reservoir = []  # <-

            def offer(example):
                if len(reservoir) >= settings["reservoir_size"]:
                    reservoir[random.randrange(len(reservoir))] = example  # <-
                else:
                    reservoir.append(example)  # <-
        """,
        body='offer(np.ones($floats, "float32"))  # <-',
    ),
    buffer(
        "list-of-fixed-length",
        setup="slots = [None] * $capacity  # <-",
        body='slots[step % len(slots)] = np.ones($floats, "float32")  # <-',
    ),
    buffer(
        "preallocated-ring",
        setup='ring = np.zeros(($capacity, $floats), "float32")  # <-',
        body="ring[step % len(ring)] = step + 1  # <-",
        preallocated=True,
    ),
]

PLANTS = [
    *(replace(style, name=f"full-{style.name}", full_at=0.5, copies=0.5) for style in _STYLES),
    *(replace(style, name=f"filling-{style.name}", full_at=3) for style in _STYLES),
]
