from hypothesis import given
from hypothesis import strategies as st

from polylm_torch.corpus.paragraphs import LONGEST_PARAGRAPH, paragraphs_of
from polylm_torch.text.streams.plain import PlainStream

PARTS = [
    "otter",
    "otter_nn",
    "_otter_",
    "&amp;",
    "&lt;b&gt;",
    "@-@",
    "\x1b[1m",
    "=",
    "ot-\nter",
    "\n",
    "\r\n\r\n",
    ".",
    " ",
]


@given(st.lists(st.sampled_from(PARTS)).map(" ".join))
def test_offsets_lead_from_clean_text_to_the_users_and_back(text):
    n_found = 0
    for paragraph in paragraphs_of(text, PlainStream()):
        for start in (offset for offset in range(len(paragraph.text)) if paragraph.text.startswith("otter", offset)):
            span = paragraph.edited.original_span((start, start + 5))
            assert text[slice(*span)] in ("otter", "ot-\nter")
            assert paragraph.edited.edited_span(span) == (
                start,
                start + 5,
            )
            n_found += 1
    assert n_found >= text.count("otter")


def test_a_very_long_paragraph_is_cut_after_sentences_and_loses_nothing():
    for text in "An otter swam. " * 2000, "otter " * 5000, "银" * 25_000:
        parts = [paragraph.text for paragraph in paragraphs_of(text, PlainStream())]
        assert max(map(len, parts)) <= LONGEST_PARAGRAPH and "".join(parts).replace(" ", "") == text.replace(" ", "")
        assert {part[-1] for part in parts} == {text.strip()[-1]}
