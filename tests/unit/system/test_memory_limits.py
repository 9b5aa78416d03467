"""The limits on a process's memory, on a made-up /proc and /sys."""

import pytest

from leaklab.model.errors import LeaklabError
from leaklab.model.units import parse_size, parse_steps
from leaklab.recording.records import Limit
from leaklab.system.limits import limits_of

KIB = 2**10
MIB = 2**20
MACHINE = Limit("machine", 8000 * MIB, others=900 * MIB, swap=500 * MIB)
USUAL_FILES = {
    "proc/meminfo": f"MemTotal: {8000 * KIB} kB\nMemAvailable:  {7000 * KIB} kB\nSwapFree: {500 * KIB} kB\n",
    "proc/7/status": f"Name:\tpython\nRssAnon:\t  {90 * KIB} kB\nRssFile:\t 5 kB\nRssShmem:\t {10 * KIB} kB\n",
    "proc/7/limits": "Max address space         unlimited            unlimited            bytes\n",
}


def limits_beside_the_machine(root, files, variables=None):
    for name, text in {**USUAL_FILES, **files}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    limits = limits_of(7, variables or {}, root=root)
    limits.remove(MACHINE)
    return limits


def test_version_2_has_limits_all_up_its_tree(tmp_path):
    files = {
        "proc/7/cgroup": "0::/pod/job\n",
        "sys/fs/cgroup/pod/job/memory.max": "max\n",
        "sys/fs/cgroup/pod/job/memory.high": f"{2000 * MIB}\n",
        "sys/fs/cgroup/pod/job/memory.stat": f"anon {90 * MIB}\nfile {999 * MIB}\nshmem {10 * MIB}\n",
        "sys/fs/cgroup/pod/memory.max": f"{3000 * MIB}\n",
        "sys/fs/cgroup/pod/memory.stat": f"anon {700 * MIB}\n",
        "sys/fs/cgroup/pod/memory.swap.max": f"{50 * MIB}\n",
        "sys/fs/cgroup/pod/memory.swap.current": f"{20 * MIB}\n",
    }
    assert limits_beside_the_machine(tmp_path, files) == [
        Limit("cgroup-high", 2000 * MIB, others=0, swap=30 * MIB),
        Limit("cgroup", 3000 * MIB, others=600 * MIB, swap=30 * MIB),
    ]


@pytest.mark.parametrize(("with_swap", "swap"), [(4000 * MIB, 0), (2**63 - 4096, 500 * MIB)])
def test_version_1_tells_the_limit_of_an_ancestor_that_cannot_be_seen(tmp_path, with_swap, swap):
    files = {
        "proc/7/cgroup": "5:cpu:/other\n4:memory:/docker/on-the-host\n",
        "sys/fs/cgroup/memory/memory.limit_in_bytes": f"{2**63 - 4096}\n",
        "sys/fs/cgroup/memory/memory.stat": (
            f"hierarchical_memory_limit {4000 * MIB}\nhierarchical_memsw_limit {with_swap}\ntotal_rss {300 * MIB}\n"
        ),
    }
    assert limits_beside_the_machine(tmp_path, files) == [Limit("cgroup", 4000 * MIB, 200 * MIB, swap)]


def test_the_soft_limit_on_address_space_counts(tmp_path):
    files = {"proc/7/limits": "Max address space         90000000000          unlimited            bytes\n"}
    assert limits_beside_the_machine(tmp_path, files) == [Limit("address-space", 90 * 10**9)]


@pytest.mark.parametrize(
    ("variables", "mebibytes"),
    [
        ({"SLURM_MEM_PER_NODE": "4000"}, [4000]),
        ({"SLURM_MEM_PER_NODE": "4G"}, [4096]),
        ({"SLURM_MEM_PER_CPU": "500", "SLURM_CPUS_ON_NODE": "4"}, [2000]),
        ({"SLURM_MEM_PER_CPU": "500", "SLURM_CPUS_ON_NODE": "4", "SLURM_JOB_CPUS_PER_NODE": "8,4"}, [2000]),
        ({"SLURM_MEM_PER_CPU": "500", "SLURM_JOB_CPUS_PER_NODE": "6(x2)"}, [3000]),
        ({"SLURM_MEM_PER_GPU": "1000", "SLURM_GPUS_ON_NODE": "2"}, [2000]),
        ({"SLURM_MEM_PER_CPU": "500"}, []),
        ({"SLURM_MEM_PER_NODE": "0"}, []),
        ({"SLURM_MEM_PER_NODE": "lots"}, []),
    ],
)
def test_slurms_grant(tmp_path, variables, mebibytes):
    assert limits_beside_the_machine(tmp_path, {}, variables) == [Limit("slurm", size * MIB) for size in mebibytes]


def test_without_proc_the_machine_is_the_limit(tmp_path):
    assert [limit.source for limit in limits_of(7, {}, root=tmp_path)] == ["machine"]


def test_sizes_are_read_as_kubernetes_means_them():
    assert (parse_size("16G"), parse_size("16Gi")) == (16 * 10**9, 16 * 2**30)


@pytest.mark.parametrize("given", [50_000, 5e4, "50000", "5e4", "50_000"])
def test_a_total_of_steps_is_read_as_people_write_it(given):
    assert parse_steps(given) == 50_000


@pytest.mark.parametrize("given", [0, -5, 2.5, True, "", "many", "nan", "inf", "1e400", [5]])
def test_any_other_total_is_refused(given):
    with pytest.raises(LeaklabError, match="is not a total of steps"):
        parse_steps(given)
