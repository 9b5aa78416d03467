"""Maps AutoGraph's generated files back to the source."""

from __future__ import annotations

import sys
import threading


def is_generated(file: str) -> bool:
    return "__autograph_generated_file" in file


def origin(file: str, line: int) -> tuple[str, int] | None:
    try:
        mappers = sys.modules["tensorflow.python.util.tf_stack"]._source_mapper_stacks[threading.get_ident()]
        found = mappers[-1].get_effective_source_map()[file, line]
        return found[0], found[1]
    except (AttributeError, LookupError, TypeError):
        return None
