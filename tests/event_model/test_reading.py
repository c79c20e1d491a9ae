"""Events from parses, from PropBank's columns and from tables."""

import pytest

from polylm_torch import InputError
from polylm_torch.corpus.documents import Reader
from polylm_torch.event_model.reading import read_events


def conllu(sentence):
    """From words written as lemma/tag/head/relation, with any further columns after those."""
    lines = []
    for number, word in enumerate(sentence.split(), 1):
        lemma, tag, head, relation, *further = word.split("/")
        upos = "VERB" if tag.startswith("VB") else "X"
        lines.append("\t".join([str(number), lemma.title(), lemma, upos, tag, "_", head, relation, "_", "_", *further]))
    return "\n".join(lines) + "\n\n"


@pytest.fixture
def events_in(tmp_path):
    def read(text, name="parsed.conllu"):
        (tmp_path / name).write_bytes(text.encode())
        return list(read_events(Reader([tmp_path / name])))

    return read


CUT = {"verb": "cut", "agent": "cook", "patient": "bread"}


@pytest.mark.parametrize(
    "sentence, events",
    [
        # spaCy's labels, then those of Universal Dependencies
        ("cook/NN/2/nsubj cut/VBD/0/ROOT bread/NN/2/dobj with/IN/2/prep knife/NN/4/pobj", [CUT | {"manner": "knife"}]),
        ("cook/NN/2/nsubj cut/VBD/0/root bread/NN/2/obj with/IN/5/case knife/NN/2/obl", [CUT | {"manner": "knife"}]),
        ("bread/NN/3/nsubjpass be/X/3/auxpass cut/VBN/0/ROOT by/IN/3/agent cook/NN/4/pobj", [CUT]),
        ("bread/NN/3/nsubj:pass be/X/3/aux:pass cut/VBN/0/root by/IN/5/case cook/NN/3/obl", [CUT]),
        ("bread/NN/2/nsubj:pass cut/VBN/0/root von/IN/4/case cook/NN/2/obl:agent", [CUT]),
        ("cook/NN/3/nsubj have/X/3/aux cut/VBN/0/root bread/NN/3/obj", [CUT]),
        ("bread/NN/0/root cut/VBN/1/acl by/IN/2/agent cook/NN/3/pobj", [CUT]),
        ("cut/VBN/2/amod bread/NN/0/root", [{"verb": "cut", "patient": "bread"}]),
        ("cook/NN/0/root who/WP/3/nsubj cut/VBD/1/acl:relcl bread/NN/3/obj", [CUT]),
        ("cook/NN/2/nsubj cut/VBD/0/root up/RP/2/compound:prt bread/NN/2/obj", [CUT | {"verb": "cut up"}]),
        ("cook/NN/2/nsubj sit/VBD/0/root cut/VBD/2/conj bread/NN/3/obj", [{"verb": "sit", "agent": "cook"}, CUT]),
        (
            "we/PRP/2/nsubj ask/VBD/0/root cook/NN/2/obj cut/VB/2/xcomp bread/NN/4/obj",
            [{"verb": "ask", "agent": "we", "patient": "cook"}, CUT],
        ),
        (
            "go/VB/0/root in/IN/1/prep 1990/CD/2/pobj in/IN/1/prep town/NN/4/pobj to/IN/1/prep work/NN/6/pobj",
            [{"verb": "go", "time": "1990", "location": "town", "other": "work"}],
        ),
        ("go/VB/0/root", []),
        ("-/HYPH/2/nsubj cut/VBD/0/root bread/NN/2/obj", [{"verb": "cut", "patient": "bread"}]),  # as in a table
        ("go/VB/2/conj run/VB/1/conj", []),  # a cycle
    ],
)
def test_roles_come_from_the_dependencies(events_in, sentence, events):
    assert events_in(conllu(sentence)) == events


@pytest.mark.parametrize(
    "sentence",
    [
        "ice/NN/3/nsubj/_/ARG1/_ can/X/3/aux/_/ARGM-MOD/_ melt/VB/0/root/melt.01/V/_ in/IN/3/prep/_/ARGM-LOC/_ "
        "pan/NN/4/pobj/_/_/ARG2 heat/NN/5/nmod/heat.01/_/V",
        "ice/NN/3/nsubj/_/_ can/X/3/aux/_/_ melt/VB/0/root/melt.01/A1:1|AM-MOD:2|AM-LOC:4 in/IN/3/prep/_/_ "
        "pan/NN/4/pobj/_/_ heat/NN/5/nmod/heat.01/A2:5",
    ],
)
def test_propbank_wins_where_a_file_has_it(events_in, sentence):
    expected = [{"verb": "melt", "patient": "ice", "location": "pan"}, {"verb": "heat", "other": "pan"}]
    assert events_in(conllu(sentence)) == expected


def test_conllu_is_known_by_its_content_and_its_own_columns(events_in):
    plain = conllu("cook/NN/2/nsubj cut/VBD/0/root bread/NN/2/obj")
    assert events_in("\ufeff# text = x\r\n" + plain.replace("\n", "\r\n"), "parsed.txt") == [CUT]
    plus = "# global.columns = ID LEMMA UP:PRED UP:ARGHEADS\n1\tcook\t_\t_\n2\tcut\tcut.01\tA0:1|A1:3\n3\tbread\t_\t_\n"
    assert events_in(plus, "parsed.conllup") == [CUT]


def test_a_table_has_a_column_for_each_role(events_in, caplog):
    table = "My events\nA0;Verb;Object;note\nCook;cut;bread;x\n;Cut_up;bread;\n;sit;;\n"
    assert events_in(table, "events.csv") == [CUT, {"verb": "cut up", "patient": "bread"}]
    assert "left out: note" in caplog.text


@pytest.mark.parametrize(
    "text, name, cause",
    [
        (conllu("cook/NN/9/nsubj cut/VBD/0/root"), "a.conllu", "line 1: the head of 'Cook' is word 9"),
        (conllu("cut/VB/0/root/cut.01/A0:7"), "a.conllu", "no word of the sentence"),
        ("The cook cut the bread.\n", "a.txt", "must be parsed first"),
        ("[As delivered]\nThe cook cut the bread.\n", "a.txt", "must be parsed first"),
        ("verb,agent\ncut,cook,bread\n", "a.csv", "line 2: 3 cells"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(events_in, text, name, cause):
    with pytest.raises(InputError, match=cause):
        events_in(text, name)
