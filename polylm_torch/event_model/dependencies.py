"""Events from a dependency parse, with the labels of Universal Dependencies or of spaCy's English models.

- A subject is the agent, or of a passive the patient, and then a noun after `by` is the agent. An object is the
  patient.
- A verb with no subject shares that of the verb which it is joined to. A participle has the noun that it describes,
  and a relative pronoun stands for its noun.
- A particle joins its verb, as in `pick up`.
- The noun after a preposition is a time if it is a year or a word of time, or follows one such as `during`. After
  `in`, `at`, `on` and the like it is a location, and after `with` or `by` a manner. The rest are `other`.
- An adverb is a time or a location if it is listed as one, and else a manner if it ends in `ly`.

Subjects, objects and passives work in any language. The words that mark places, times and manners are English.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from polylm_torch.event_model.roles import Fillers

_PASSIVE_SUBJECTS = {"nsubjpass", "nsubj:pass"}
_PASSIVE_MARKS = {*_PASSIVE_SUBJECTS, "auxpass", "aux:pass", "agent", "obl:agent"}
_SUBJECTS = {"nsubj", *_PASSIVE_SUBJECTS}
_OBJECTS = {"obj", "dobj"}
_PARTICLES = {"prt", "compound:prt"}
_RELATIVE_CLAUSES = {"relcl", "acl:relcl"}
_PARTICIPLES = {"acl", "amod"}
_HEADED_BY_PREPOSITION = {"prep", "agent", "dative"}  # in spaCy's labels
_BARE_PHRASES = {"npadvmod", "obl:tmod", "obl:npmod", "obl:unmarked"}

_RELATIVE_PRONOUNS = {"who", "whom", "which", "that"}
_ROLE_OF_PREPOSITION = {
    **dict.fromkeys(["in", "at", "on", "inside", "outside", "near", "within", "throughout", "aboard"], "location"),
    **dict.fromkeys(["during", "after", "before", "since", "until", "till"], "time"),
    **dict.fromkeys(["with", "by", "via"], "manner"),
}
_PLACE_ADVERBS = {"here", "there", "abroad", "home", "elsewhere", "everywhere", "outside", "inside"}
_TIME_WORDS = frozenset(
    """time moment second minute hour day night morning afternoon evening week weekend month year decade century age era
    period season spring summer autumn winter today yesterday tomorrow tonight now then later soon often always never
    already recently eventually finally once again monday tuesday wednesday thursday friday saturday sunday january
    february march april may june july august september october november december""".split()  # noqa: SIM905
)


class ParsedWord(NamedTuple):
    lemma: str
    is_verb: bool
    is_past_participle: bool
    head: int | None  # its index in the sentence
    relation: str


class Parse:
    def __init__(self, words: Sequence[ParsedWord]) -> None:
        self.words = words
        self._children: dict[int | None, list[int]] = defaultdict(list)
        for index, word in enumerate(words):
            self._children[word.head].append(index)

    def events(self) -> Iterator[Fillers]:
        for index, word in enumerate(self.words):
            if word.is_verb:
                yield self._event_of(index)

    def verb_at(self, index: int) -> str:
        """With its particle, as in `pick up`."""
        particle = self._child(index, _PARTICLES)
        lemma = self.words[index].lemma
        return lemma if particle is None else f"{lemma} {self.words[particle].lemma}"

    def filler_at(self, index: int) -> str:
        """Of a phrase that a preposition heads, its noun."""
        noun = self._child(index, {"pobj"})
        return self.words[index if noun is None else noun].lemma

    def _event_of(self, verb: int) -> Fillers:
        """Of several words for one role, the first is kept."""
        event = {"verb": self.verb_at(verb)}
        is_passive = self._is_passive(verb)
        subject = self._subject(verb)
        if subject is not None:
            event["patient" if is_passive else "agent"] = self._referent(subject, verb)
        for child in self._children[verb]:
            if role := self._role(child, is_passive):
                event.setdefault(role, self._referent(child, verb))
        return event

    def _role(self, index: int, is_passive: bool) -> str | None:
        """Of a verb's dependent that is not its subject."""
        word = self.words[index]
        if word.relation in _OBJECTS:
            return "patient"
        if word.relation == "advmod":
            return _role_of_adverb(word.lemma)
        if word.relation in _BARE_PHRASES:
            return "time" if _is_time(word.lemma) else "other"
        if word.relation in _HEADED_BY_PREPOSITION and self._child(index, {"pobj"}) is not None:
            return _role_after(word.lemma, self.filler_at(index), is_passive)
        if word.relation == "obl:agent":
            return "agent"
        if word.relation.startswith("obl"):
            case = self._child(index, {"case"})
            return _role_after("" if case is None else self.words[case].lemma, word.lemma, is_passive)
        return "other" if word.relation in ("iobj", "dative") else None

    def _is_passive(self, verb: int) -> bool:
        if self._child(verb, _PASSIVE_MARKS) is not None:
            return True
        word = self.words[verb]
        if not word.is_past_participle or word.head is None or self._child(verb, {"aux", "nsubj"}) is not None:
            return False
        # As in `was caught and jailed`, and in `the man caught there`.
        return word.relation != "conj" or self._child(word.head, _PASSIVE_MARKS) is not None

    def _subject(self, verb: int) -> int | None:
        """A verb with none of its own shares that of the verb which it is joined to, or describes a noun."""
        for _ in self.words:  # so that a faulty parse with a cycle ends too
            own = self._child(verb, _SUBJECTS)
            word = self.words[verb]
            if own is not None or word.head is None:
                return own
            if word.relation in _PARTICIPLES and not self._is_infinitive(verb):
                return word.head
            if word.relation not in ("conj", "xcomp"):
                return None
            controller = self._child(word.head, _OBJECTS) if word.relation == "xcomp" else None
            if controller is not None:  # as in `asked the cook to leave`
                return controller
            verb = word.head
        return None

    def _is_infinitive(self, verb: int) -> bool:
        return self._child(verb, {"aux", "mark"}) is not None

    def _referent(self, index: int, verb: int) -> str:
        """A relative pronoun stands for the noun that its clause describes."""
        filler = self.filler_at(index)
        clause = self.words[verb]
        if filler in _RELATIVE_PRONOUNS and clause.relation in _RELATIVE_CLAUSES and clause.head is not None:
            return self.words[clause.head].lemma
        return filler

    def _child(self, index: int, relations: set[str]) -> int | None:
        for child in self._children[index]:
            if self.words[child].relation in relations:
                return child
        return None


def _role_after(preposition: str, noun: str, is_passive: bool) -> str:
    if _is_time(noun):
        return "time"
    if preposition == "by" and is_passive:
        return "agent"
    return _ROLE_OF_PREPOSITION.get(preposition, "other")


def _role_of_adverb(adverb: str) -> str | None:
    if adverb in _TIME_WORDS:
        return "time"
    if adverb in _PLACE_ADVERBS:
        return "location"
    return "manner" if adverb.endswith("ly") else None


def _is_time(word: str) -> bool:
    is_year = len(word.removesuffix("s")) == 4 and word[:4].isdecimal()
    return is_year or word in _TIME_WORDS
