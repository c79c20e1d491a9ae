"""Dates as people type them. Each stands for a stretch of time, since `1890` and `the 1890s` name no one day."""

import re
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from polylm_torch.corpus.tables import as_typed

_PLAIN_YEAR = re.compile(r"(?:a\.?d\.? ?)?(-?[12]?\d{1,3})(?: ?(?:a\.?d|c\.?e)\.?)?")
_BEFORE_CHRIST = re.compile(r"(\d{1,4}) ?b\.?c\.?(?:e\.?)?")
_UNIX_TIME = re.compile(r"(-?\d{9,14})(?:\.\d+)?")  # in seconds or milliseconds
_WITHOUT_SEPARATORS = re.compile(r"([12]\d{3})(0[1-9]|1[0-2])(?:([0-3]\d)(?:t?\d{4}(?:\d\d)?z?)?)?")
_TIME_OF_DAY = re.compile(r"t?\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)? ?(?:[ap]m|z|utc|gmt)? ?(?:[+-]\d\d:?\d\d)?")
_YEAR = re.compile(r"(?<!\d)[12]\d{3}(?!\d)")
_DECADE = re.compile(r"(?<!\d)[12]\d\d0['’]?(?:s|er)\b")
_SHORT_RANGE = re.compile(r"([12]\d)(\d\d)[-–/](1[3-9]|[2-9]\d)")  # as in 1889-95, where no month can be meant
_LONGEST_DATE = 100  # characters
_MILLISECONDS_A_DAY = 86_400_000


class Day(NamedTuple):
    year: int
    month: int = 1
    day: int = 1

    def __str__(self) -> str:
        return str(self.year) if self == Day(self.year) else f"{self.year}-{self.month:02}-{self.day:02}"


class Period(NamedTuple):
    first: Day
    last: Day


def years_in(date: str) -> Period | None:
    """The whole years that a date lies in. One with two digits names no century, so `8/12/90` has none."""
    text = _without_time_of_day(date)
    if plain := _PLAIN_YEAR.fullmatch(text):
        years = [int(plain[1])]
    elif ancient := _BEFORE_CHRIST.fullmatch(text):
        years = [-int(ancient[1])]
    elif (short := _SHORT_RANGE.fullmatch(text)) and short[3] > short[2]:
        years = [int(short[1] + short[2]), int(short[1] + short[3])]
    else:
        years = list(map(int, _YEAR.findall(text)))
        years += (int(decade[:4]) + 9 for decade in _DECADE.findall(text))
    if not any(years):  # 0 is what databases write for none
        return None
    return Period(Day(min(years)), Day(max(years), 12, 31))


@lru_cache(maxsize=4096)
def days_in(date: str) -> Period | None:
    """As narrow as the date allows. `3/4/1890` runs from 4 March to 3 April, since it can be either."""
    from dateutil.parser import parse

    years = years_in(date)
    if not years or years.first.year != years.last.year or years.first.year < 1000:
        return years
    text = _without_time_of_day(date)
    year = years.first.year
    orders = [False] if text.startswith(str(year)) else [False, True]
    # What the date leaves out is taken from the default.
    defaults = datetime(year, 1, 1), datetime(year, 12, 31)
    try:
        readings = [parse(text, default=default, dayfirst=order) for order in orders for default in defaults]
    except ValueError, OverflowError:
        return years
    days = [Day(year, reading.month, reading.day) for reading in readings]
    return Period(min(days), max(days))


def _without_time_of_day(date: str) -> str:
    text = as_typed(date).lower()
    if len(text) > _LONGEST_DATE:
        return ""
    unix = _UNIX_TIME.fullmatch(text)
    time = int(unix[1]) if unix else 0
    is_midnight = bool(unix) and time % _MILLISECONDS_A_DAY == 0  # as pandas writes a date to JSON
    if (parts := _WITHOUT_SEPARATORS.fullmatch(text)) and not is_midnight:
        return "-".join(filter(None, parts.groups()))
    if unix and abs(time) < 3e13:
        seconds = time / 1000 if is_midnight or abs(time) > 1e10 else time
        return (datetime(1970, 1, 1) + timedelta(seconds=seconds)).date().isoformat()
    return _TIME_OF_DAY.sub(" ", text).strip()
