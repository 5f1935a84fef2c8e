import pytest

from rankone import machine

UNLIMITED = "9223372036854771712"


@pytest.mark.parametrize(
    "files",
    [
        {"self": "0::/", "memory.max": "1000000", "cpu.max": "50000 100000"},
        {
            "self": "0::/pod/container",
            "pod/memory.max": "1000000",
            "pod/cpu.max": "100000 100000",
            "pod/container/memory.max": "max",
            "pod/container/cpu.max": "max 100000",
        },
        {
            "self": "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n1:name=systemd:/",
            "memory/memory.limit_in_bytes": "1000000",
            "cpu/cpu.cfs_quota_us": "100000",
            "cpu/cpu.cfs_period_us": "100000",
        },
        {
            "self": "4:memory:/ecs/task/abc\n2:cpu,cpuacct:/ecs/task/abc",
            "memory/memory.limit_in_bytes": UNLIMITED,
            "memory/memory.stat": "cache 5\nhierarchical_memory_limit 1000000\n"
            "hierarchical_memsw_limit 7",
            "cpu/cpu.cfs_quota_us": "100000",
            "cpu/cpu.cfs_period_us": "100000",
        },
    ],
    ids=["version 2", "a parent's limit", "version 1", "a hidden parent's limit"],
)
def test_a_containers_limits(tmp_path, files):
    write(tmp_path, files)
    assert (machine.memory_bytes(tmp_path), machine.cores(tmp_path)) == (1_000_000, 1)


def test_no_limit_is_the_whole_machine(tmp_path):
    whole = machine.memory_bytes(tmp_path), machine.cores(tmp_path)
    files = {
        "self": "4:memory:/\n2:cpu:/",
        "memory/memory.limit_in_bytes": UNLIMITED,
        "cpu/cpu.cfs_quota_us": "-1",
        "cpu/cpu.cfs_period_us": "100000",
    }
    write(tmp_path, files)
    assert (machine.memory_bytes(tmp_path), machine.cores(tmp_path)) == whole
    assert 1 << 28 < whole[0] < int(UNLIMITED)


def write(root, files):
    for name, text in files.items():
        path = root / ("proc/self/cgroup" if name == "self" else f"sys/fs/cgroup/{name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
