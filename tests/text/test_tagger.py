from nltk.tag.perceptron import PerceptronTagger

from polylm_torch.text.tagger import read_weights, tag
from tests.helpers import ROOT


def test_the_tags_are_those_of_nltks_perceptron_with_the_same_weights():
    theirs = PerceptronTagger(load=False)
    theirs.model.weights, theirs.tagdict, theirs.classes = read_weights()
    theirs.model.classes = theirs.classes
    lines = [
        line.split()
        for page in (ROOT / "LICENSE", ROOT / "polylm_torch/text/wordnet/LICENSE")
        for line in page.read_text().splitlines()
    ]
    for words in [*lines, ["Rock"], ["1984", "-5", "well-known", "3rd", ""]]:
        assert tag(words) == [label for _, label in theirs.tag(words)]
