"""Which release of TensorFlow is imported, and from which release on each thing is there.

Where a function has only moved, `targets` lists its homes.
"""

from __future__ import annotations

import sys

# A function's cache is keyed by a type that names each argument. Earlier keys are opaque.
TYPED_TRACES = (2, 12)
# The calls into C++ that list devices, read their statistics and ask about tapes were run from this one on.
CHECKED_RUNTIME = (2, 12)


def version_text() -> str:
    return str(getattr(sys.modules.get("tensorflow.python.framework.versions"), "__version__", "0.0"))


def imported() -> tuple[int, ...]:
    """Return the major and minor version of the imported TensorFlow."""
    return tuple(int(part) for part in version_text().split(".")[:2])


def has(first_release: tuple[int, int]) -> bool:
    return imported() >= first_release
