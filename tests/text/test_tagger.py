from nltk.tag.perceptron import PerceptronTagger

from polylm_torch.text.tagger import tag
from polylm_torch.text.tagger.perceptron import read_weights
from tests.helpers import ROOT


def test_the_tags_are_those_of_nltks_perceptron_with_the_same_weights():
    theirs = PerceptronTagger(load=False)
    tags, features, table, theirs.tagdict = read_weights()
    for row, column in zip(*table.nonzero(), strict=True):
        theirs.model.weights.setdefault(features[row - 1], {})[tags[column]] = table[row, column] / 1000
    theirs.model.classes = theirs.classes = set(tags)
    lines = [
        line.split()
        for page in (ROOT / "LICENSE", ROOT / "polylm_torch/text/wordnet/LICENSE")
        for line in page.read_text().splitlines()
    ]
    for words in [*lines, ["Rock"], ["1984", "-5", "well-known", "3rd", ""]]:
        assert tag(words) == [label for _, label in theirs.tag(words)]


def test_the_weights_tag_english():
    sentence = "The old banks were closing , she said ."
    assert " ".join(tag(sentence.split())) == "DT JJ NNS VBD VBG , PRP VBD ."
