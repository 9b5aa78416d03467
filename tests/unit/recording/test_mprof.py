"""Files of memory_profiler's `mprof run`."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import leaklab
from tests.support.commands import text_and_result

MIB = 2**20


def lines(sizes, start=1.7e9):
    return "CMDLINE python a.py\n" + "".join(f"MEM {size:.6f} {start + n / 10:.4f}\n" for n, size in enumerate(sizes))


def loaded(folder, text):
    (folder / "run.dat").write_bytes(text if isinstance(text, bytes) else text.encode())
    return leaklab.load(folder / "run.dat").result


def test_steady_growth_gives_a_verdict_and_a_forecast(tmp_path):
    (tmp_path / "run.dat").write_text(lines(500 + 2 * n for n in range(50)))
    run = leaklab.load(tmp_path / "run.dat", limit="10GB")
    assert run.result.verdict == "leak"
    assert run.result.forecast.seconds_to_limit == pytest.approx((10e9 / MIB - 600) / 20, rel=0.05)


def test_a_long_file_keeps_its_one_peak(tmp_path):
    result = loaded(tmp_path, lines(900 if n == 20_003 else 500 for n in range(50_000)))
    assert (result.verdict, result.peak_bytes, result.findings[0].bytes) == ("spike", 900 * MIB, 400 * MIB)


def test_what_a_process_frees_as_it_ends_is_no_spike(tmp_path):
    result = loaded(tmp_path, lines([*range(500, 2500, 2), 2400, 1500, 400, 400, 400, 90]))
    assert (result.verdict, result.findings, result.peak_bytes) == ("leak", [], 2498 * MIB)
    assert sum(result.ledger.values()) == pytest.approx(2000 * MIB, rel=0.03)


def test_runs_of_unlike_length_are_compared_by_the_hour(tmp_path):
    def growing(name, seconds, mib_a_second):
        (tmp_path / name).write_text(lines(500 + n / 10 * mib_a_second for n in range(10 * seconds)))
        return leaklab.load(tmp_path / name)

    long, short, steep = growing("long.dat", 300, 10), growing("short.dat", 20, 10), growing("steep.dat", 20, 20)
    assert leaklab.compare(long, short).summary.endswith("still there: 38 GB an hour, and 38 GB before.")
    assert leaklab.compare(long, steep).outcome == "worse"
    text, found = text_and_result(tmp_path, "report", long.path, steep.path)
    assert found["worker"] == "steep.dat"
    assert "+38 GB an hour" in text and "a step" not in text


def test_a_ceiling_below_an_earlier_peak_is_not_said_to_fit(tmp_path):
    (tmp_path / "run.dat").write_text(lines([*range(500, 3000, 10), *[2000] * 2000]))
    tight, roomy = (leaklab.load(tmp_path / "run.dat", limit=limit).result for limit in ("2.5GB", "8GB"))
    assert tight.verdict == "bounded" and "fits" not in tight.summary and "fits" in roomy.summary
    assert tight.summary.endswith("On the way it needed 3.1 GB.")


def test_of_two_runs_in_one_file_the_last_is_read(tmp_path):
    result = loaded(tmp_path, lines([100] * 600) + lines([800] * 600, start=1.8e9))
    assert (result.verdict, result.seconds, result.peak_bytes) == ("steady", 59.9, 800 * MIB)
    assert "an hour" in result.summary
    assert any("2 runs" in note for note in result.notes)


def test_a_file_with_no_reading_is_refused(tmp_path):
    with pytest.raises(leaklab.LeaklabError, match="no readable MEM line"):
        loaded(tmp_path, "CMDLINE python a.py\nMEM 12.5 17")


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.dictionaries(st.integers(20, 5000), st.integers(0, 255), max_size=6))
def test_flipped_bytes_never_make_a_leak(tmp_path_factory, flips):
    data = bytearray(lines([500] * 200).encode())
    for place, byte in flips.items():
        data[place] = byte
    assert loaded(tmp_path_factory.getbasetemp(), bytes(data)).verdict != "leak"
