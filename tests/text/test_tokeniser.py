import re
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from polylm_torch.text import tokeniser
from polylm_torch.text.streams.plain import PlainStream
from polylm_torch.text.tokeniser import tokenise, words_of

# What Stanford's PTBTokenizer 3.9.2 gives with the original's options; None means the input itself.
OBSERVED = {
    "\"no\" 'yes' “Hi,” f(x) [a] <b>": "\" no \" ' yes ' “ Hi , ” f ( x ) [ a ] <b>",
    "well-known mid-1990s 10-year-old U.S.-based": "well - known mid - 1990s 10 - year - old U.S. - based",
    "e-mail co-operation pre-1990 two-fold 713-853-7906": None,
    "1990-1995 3-2 COVID-19 2020-01-02": "1990 -1995 3 -2 COVID -19 2020 -01-02",
    "can't won't I'm dogs' don’t cannot gonna": "ca n't wo n't I 'm dogs ' do n’t can not gon na",
    "$5.50 US$3 €1,000.25 10% #1 -5 .5 5pm 1st": "$ 5.50 US$ 3 € 1,000.25 10 % # 1 -5 .5 5 pm 1st",
    "wait... ok… a--b a—b what?! :)": "wait ... ok … a -- b a — b what ?! :)",
    "http://example.com/a-b?x=1 me@example.com @bob #tag": None,
    "and/or 12/25/2020 3:30 AT&T O'Brien '90s end.Next": None,
    "café 東京 😀 ½ x² &amp; a_b": "café 東京 😀 1/2 x ² & a _ b",
    "Mr. Smith J. Doe No. 5 p.m.": None,
    "etc. The end": "etc. . The end",
}


@pytest.mark.parametrize("text, tokens", OBSERVED.items())
def test_observed_output(text, tokens):
    assert [token.text for token in tokenise(text)] == (tokens or text).split()


def test_the_token_map():
    assert PlainStream().read("``a'' -LRB- b -RRB- -- “c”").tokens == ['"', "a", '"', "(", "b", ")", "-", "“", "c", "”"]


def test_offsets_point_into_the_raw_text():
    text = "AT&amp;T's  ri\u00adver\u200bbank"
    assert [(token, text[start:end]) for token, start, end in tokenise(text)] == [
        ("AT&T", "AT&amp;T"),
        ("'s", "'s"),
        ("river", "ri\u00adver"),
        ("bank", "bank"),
    ]


@given(st.text(st.sampled_from("ab1 .'-/@#<>:nt$_é\n\x85東")))
def test_no_character_is_lost_and_no_token_holds_a_space(text):
    tokens = tokenise(text)
    assert "".join(text[start:end] for _, start, end in tokens) == "".join(text.split())
    assert all(token.text.split() == [token.text] for token in tokens)


@given(
    st.lists(st.sampled_from([*"aAb1 .,;:)'’-&\u00ad\u200b\t", "Inc.", "no.", "cannot", "n't", "amp;", "Jan"])).map(
        "".join
    )
)
@settings(max_examples=500)
def test_the_tokens_are_the_same_with_no_offsets(text):
    assert words_of(text) == [token.text for token in tokenise(text)]


def test_the_short_cut_for_plain_words_gives_what_the_rules_do(monkeypatch):
    parts = (
        ["", "(", '"'],
        ["a", "D", "word", "Calif", "Profs", "cannot", "Otters", "figs"],
        ["", ")", '"'],
        ["", *",;:."],
    )
    cases = [("".join(chunk), context) for chunk in product(*parts) for context in (" a", " A", " 0")]
    split = tokeniser._split_chunk.__wrapped__
    fast = [split(*case) for case in cases]
    monkeypatch.setattr(tokeniser, "_PLAIN_WORD", re.compile("(?!)"))
    assert fast == [split(*case) for case in cases]
