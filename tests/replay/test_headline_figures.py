"""The figures of a headline agree with each other, and with the forecast."""

import re

from leaklab.model.units import parse_size
from tests.support.corpus import NAMES, diagnosis_of

SIZE = r"([\d.,]+ [KMGT]?B)"
SECONDS_IN = {"s": 1, "min": 60, "hours": 3600, "days": 86400}
FEWEST_FORECASTS = 30  # So that a change of wording cannot leave nothing to check.


def span_of(text, scale):
    """Return the least and the most that are written as this figure."""
    figure = text.split()[0].replace(",", "")
    half = 0.5 / 10 ** len(figure.partition(".")[2])
    return (float(figure) - half) * scale, (float(figure) + half) * scale


def bytes_in(text):
    return span_of(text, parse_size(f"1 {text.split()[1]}"))


def test_the_room_left_divided_by_the_rate_is_the_time_left():
    checked = 0
    for name in NAMES:
        summary = diagnosis_of(name).result.summary
        time = re.search(r"limit (?:is reached in|near step [\d,]+,)? ?about ([\d.,]+ (s|min|hours|days))", summary)
        if time is None:
            continue
        least_left, most_left = bytes_in(re.search(rf"has {SIZE} left", summary)[1])
        least_rate, most_rate = bytes_in(re.findall(rf"{SIZE} an hour", summary)[-1])
        soonest, latest = span_of(time[1], SECONDS_IN[time[2]])
        assert 3600 * least_left / most_rate <= latest and soonest <= 3600 * most_left / least_rate, name
        checked += 1
    assert checked >= FEWEST_FORECASTS


def test_the_need_at_the_end_is_never_below_the_peak():
    results = [diagnosis_of(name).result for name in NAMES]
    stated = [result for result in results if result.forecast.bytes_at_end]
    assert len(stated) >= FEWEST_FORECASTS
    assert all(result.forecast.bytes_at_end >= result.peak_bytes for result in stated)
