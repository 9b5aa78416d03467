"""Maps AutoGraph's generated files back to the source."""

from __future__ import annotations

import sys
import threading

from leaklab.model.site import Site


def origin(file: str, line: int) -> Site | None:
    """Return the line that a generated line was made from, while this thread traces its function."""
    try:
        tf_stack = sys.modules["tensorflow.python.util.tf_stack"]
        mappers = tf_stack._source_mapper_stacks[threading.get_ident()]
        found = mappers[-1].get_effective_source_map()[file, line]
        return Site(found[0], found[1])
    except (AttributeError, LookupError, TypeError):
        return None
