import pytest

from polylm_torch.errors import InputError
from polylm_torch.text.vocabulary import Vocabulary
from polylm_torch.text.vocabulary_files import read_counts, read_n_senses


def test_ids_go_by_falling_count_and_then_file_order():
    vocabulary = Vocabulary.from_counts({"b": 5, "rare": 4, "a": 5, "c": 9, "odd": 3}.items(), 5)
    assert vocabulary.tokens == ["c", "<UNK>", "b", "a", "<PAD>", "<MASK>", "<S>", "</S>"]
    assert vocabulary.encode(["C", "rare", "<S>", "<s>", "<unk>"]) == [0, 1, 6, 1, 1]


def test_a_small_unk_count_doubles_as_in_the_original():
    vocabulary = Vocabulary.from_counts({"a": 5, "rare": 3}.items(), 5)
    assert (vocabulary.tokens[:2], vocabulary.counts[:2]) == (["<UNK>", "a"], [6, 5])


def test_the_last_unknown_word_gives_its_senses_to_unk(tmp_path):
    (tmp_path / "senses").write_text("x 4\nA 2\ny 2\nx 3\n")
    vocabulary = Vocabulary.from_counts({"a": 5}.items(), 5).with_senses(read_n_senses(tmp_path / "senses", 4))
    assert vocabulary.n_senses[:2] == [2, 3]


def test_only_the_lines_that_the_header_states_are_read(tmp_path, caplog):
    (tmp_path / "vocab").write_text("3 9\na 5\nnot two fields\nb\t4\nc 3\n")
    assert read_counts(tmp_path / "vocab") == [("a", 5), ("b", 4)]
    assert "line 3" in caplog.text
    with pytest.raises(InputError, match="4 lines after its header, which states 3"):
        read_counts(tmp_path / "vocab", for_new_model=True)


@pytest.mark.parametrize(
    "read, content, cause",
    [
        (read_counts, b"the 5\n", "line 1"),
        (read_counts, b"2 9\na 5\nb many\n", "line 3.*many"),
        (read_counts, "1 1\na 1\n".encode("utf-16-le"), "line 1: not UTF-8"),
        (lambda path: read_n_senses(path, 4), b"a 2\nb 5\n", "line 2.*1 to 4"),
        (lambda path: read_n_senses(path, 4), b"a,2\n", "line 1"),
    ],
)
def test_bad_lines_are_named(tmp_path, read, content, cause):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "file")


@pytest.mark.parametrize("first, second, found", [(9, 6, 2), (6, 9, 0), (9, 2, 0)])
def test_a_token_listed_twice_keeps_both_entries_and_the_later_is_found(first, second, found):
    vocabulary = Vocabulary.from_counts([("a", first), ("b", 7), ("a", second)], 5)
    assert vocabulary.tokens.count("a") == 1 + (second >= 5) and vocabulary.id("a") == found
