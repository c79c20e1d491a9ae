import pytest

from polylm_torch.comparison.grouping import Grouping, NoGroupError
from polylm_torch.corpus.paragraphs import Document
from polylm_torch.errors import InputError


def period(date, every=None, cuts=()):
    return Grouping.checked(None, every, cuts).group_of(Document(columns={"Date": date}))


@pytest.mark.parametrize(
    "date",
    [
        "1987",
        " 1987.0 ",
        "1987-03-01",
        "1987-03",
        "1987/3/1",
        "01.03.1987",
        "3/1/1987 10:15 PM",
        "March 1, 1987",
        "1st March 1987",
        "1. März 1987",
        "1987年3月1日",
        "19870301",
        "1987-03-01T20:15:00.1999-1000",
        "Sun, 01 Mar 1987 20:19:24 +1200",
        "541555200",
        "541555200000",
        "198703011015",
        "c. 1987",
        "[1987?]",
        "the 1980s",
        "1981-1987",
        "1986-87",
        "speech_1987.txt",
    ],
)
def test_dates_as_people_type_them(date):
    assert period(date, every=10) == "1980"


@pytest.mark.parametrize(
    "date, expected",
    [
        ("-5335804800000", "1800"),
        ("5097600000", "1900"),
        ("850", "800"),
        ("AD 79", "0"),
        ("44 BC", "-100"),
        ("-44", "-100"),
    ],
)
def test_early_years(date, expected):
    assert period(date, every=100) == expected


@pytest.mark.parametrize(
    "date, cause",
    [
        ("", "is missing"),
        ("n.d.", "no year"),
        ("3/1/87", "four digits"),
        ("31837", "no year"),
        ("0", "no year"),
        ("9999", "no year"),
        ("1985-1995", "could belong to 1980 or to 1990"),
        ("1989-95", "could belong"),
    ],
)
def test_a_date_is_never_guessed(date, cause):
    with pytest.raises(NoGroupError, match=cause):
        period(date, every=10)


def test_a_cut_begins_its_period():
    groups = [period(year, cuts=[1900, "1850"]) for year in ("1849", "1850", "31 Dec 1899", "1900")]
    assert groups == ["before 1850", "1850-1899", "1850-1899", "1900 onwards"]
    assert Grouping.checked(None, None, [1850, 1900]).in_order({*groups}) == [
        "before 1850",
        "1850-1899",
        "1900 onwards",
    ]


def test_a_cut_within_a_year_takes_only_the_dates_that_are_plainly_on_one_side():
    cuts = ["2020-03-11"]
    for date in "2020-03-10", "10 March 2020", "Feb 2020", "1/2/2020", "2019":
        assert period(date, cuts=cuts) == "before 2020-03-11"
    for date in "2020-03-11", "2020-04-01", "13/3/2020", "3/13/2020", "2021":
        assert period(date, cuts=cuts) == "2020-03-11 onwards"
    for date in "2020", "March 2020", "1/4/2020":
        with pytest.raises(NoGroupError, match="could belong"):
            period(date, cuts=cuts)


@pytest.mark.parametrize(
    "every, cuts", [(0, []), (10, [1900]), (None, ["soon"]), (None, ["3/4/1900"]), (None, ["1900,1950"])]
)
def test_wrong_periods_are_refused(every, cuts):
    with pytest.raises(InputError):
        Grouping.checked(None, every, cuts)


def test_a_line_breaks_where_there_is_no_data():
    groups = ["1840", "1800", "1820", "1850", "1860", "1870"]
    timeline = Grouping(every=10).timeline(groups)
    assert timeline.runs({*groups} - {"1860"}) == [["1800"], ["1820"], ["1840", "1850"], ["1870"]]
    assert Grouping().timeline(["1800", "1801", "1802", "1850", "1900"]).runs({"1800", "1802"}) == [["1800"], ["1802"]]
    assert list(Grouping().timeline(["2020-11", "2021-01", "2020-02"]).times) == ["2020-02", "2020-11", "2021-01"]
    assert Grouping().in_order(["letters", "1900", "1800"]) == ["1800", "1900", "letters"]
    assert Grouping().timeline(["1800", "1900", "letters", "diaries"]) is None
    for months in ["n_2020_2", "n_2020_11", "n_2021_01"], ["2020Q3", "2020-Q4", "2021 q1"], ["2020.02", "2020m3"]:
        assert list(Grouping().timeline(months[::-1]).times) == months
