"""What the system and the launcher of a job tell about it."""

import pytest

from leaklab.system import cgroups
from leaklab.system.job_identity import worker_name


@pytest.mark.parametrize(
    ("files", "kills"),
    [
        (
            {
                "proc/7/cgroup": "0::/slurm/job/step\n",
                "sys/fs/cgroup/slurm/job/step/memory.events": "low 0\noom_kill 2\n",
            },
            2,
        ),
        (
            {
                "proc/7/cgroup": "5:cpu:/other\n4:memory:/docker/on-the-host\n",
                "sys/fs/cgroup/memory/memory.oom_control": "under_oom 0\noom_kill 3\n",
            },
            3,
        ),
        ({"proc/7/cgroup": "0::/\n", "proc/vmstat": "pgfault 1\noom_kill 9\n"}, 9),
        ({}, None),
    ],
    ids=["cgroup 2", "cgroup 1 in a container", "no cgroup", "no /proc"],
)
def test_the_counter_of_kills_is_found(tmp_path, files, kills):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cgroups.oom_kills(cgroups.oom_counter(7, tmp_path)) == kills


@pytest.mark.parametrize(
    ("variables", "name"),
    [
        ({"TF_CONFIG": '{"task": {"type": "ps", "index": "3"}}', "SLURM_PROCID": "9"}, "ps-3"),
        ({"TF_CONFIG": "{}", "SLURM_PROCID": "9", "SLURM_NTASKS": "16"}, "rank-9"),
        ({"TF_CONFIG": "not json", "OMPI_COMM_WORLD_RANK": "0", "OMPI_COMM_WORLD_SIZE": "2"}, "rank-0"),
        ({"TF_CONFIG": '{"task": ["worker"]}', "RANK": "first"}, None),
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "1"}, None),
    ],
)
def test_the_name_of_a_worker(variables, name):
    assert worker_name(variables) == name
