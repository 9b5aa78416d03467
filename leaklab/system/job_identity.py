"""Which worker of a distributed job a process is."""

from __future__ import annotations

import json
from collections.abc import Mapping

# The variables in which each launcher gives a worker's rank and the number of workers.
_RANK_AND_SIZE = (
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_NTASKS"),
)


def worker_name(variables: Mapping[str, str]) -> str | None:
    """Return a name such as `chief-0` or `rank-3`, or None for a job that runs alone."""
    return _name_in_tf_config(variables) or _name_of_the_rank(variables)


def _name_in_tf_config(variables: Mapping[str, str]) -> str | None:
    try:
        task = json.loads(variables["TF_CONFIG"])["task"]
        role = "".join(filter(str.isalnum, task["type"]))  # It becomes part of a file's name.
        return f"{role}-{int(task.get('index', 0))}"
    except (KeyError, TypeError, ValueError):
        return None


def _name_of_the_rank(variables: Mapping[str, str]) -> str | None:
    for rank, size in _RANK_AND_SIZE:
        if variables.get(rank, "").isdecimal() and variables.get(size) != "1":
            return f"rank-{int(variables[rank])}"
    return None
