"""`polylm wsi`, `wic` and `wsd`."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from polylm_torch.api.checks import PathName, as_path, require_number
from polylm_torch.api.opening import ModelLike, opened
from polylm_torch.api.outputs import KEY_ENDING, deliver, guarding
from polylm_torch.corpus.documents import Reader, Texts
from polylm_torch.errors import InputError, require_choice, require_whole
from polylm_torch.evaluation import WIC_FEATURES, WORDNET_FOLDER
from polylm_torch.evaluation.wordnet import read_wordnet
from polylm_torch.evaluation.wsd_data import corpus_name, find_corpora, find_semcor, read_corpus
from polylm_torch.evaluation.wsi.keys import format_key
from polylm_torch.induction.examples import given_passages, sample_passages
from polylm_torch.model.config import SOURCES
from polylm_torch.occurrences.lexicon import Lexicon
from polylm_torch.occurrences.usage_table import require_english_rows, tables_in
from polylm_torch.text.streams.plain import as_pretokenized
from polylm_torch.writing import new_folder, require_empty, write_text

if TYPE_CHECKING:
    from polylm_torch.evaluation.wic import WicResult
    from polylm_torch.evaluation.wsd import WsdResult
    from polylm_torch.evaluation.wsi.labelling import WsiResult
    from polylm_torch.evaluation.wsi.semeval import WsiData
    from polylm_torch.sense_model import SenseModel

FROM_TEXT = 200  # occurrences of each word that `wsi` adds to induce from. More would drown the sentences themselves.


def wsi(
    model: ModelLike,
    data: PathName,
    *,
    out: PathName | None = None,
    induce: bool = False,
    text: Texts | None = None,
    as_published: bool = False,
    wsi_2013_thresh: float = 0.2,
    source: str = "prediction",
    pretokenized: bool = False,
    language: str | None = None,
    text_format: str | None = None,
    text_field: str = "text",
    granularity: str | None = None,
) -> WsiResult:
    """`polylm wsi`: label the senses in SemEval-2010, SemEval-2013 or your own sentences, and score them.

    Args:
        model: One that is loaded, or its name or path.
        data: A SemEval or DWUG folder, or a table of usages.
        out: A file to write the key to.
        induce: Make the senses from these very sentences, in place of the model's. No label is looked at.
        text: More raw text to make them from: paths, or the texts themselves.
        as_published: Give the model the original's input, faults included.
        wsi_2013_thresh: For SemEval-2013, list every sense with a probability above this.
        source: `prediction` for qp, or `disambiguation` for qd.
        pretokenized: Whether the sentences are the model's own tokens, with spaces between them.
        language: The sentences' ISO 639 code, if it is not the model's. `en` insists that they are English.
        text_format: That of `text`. By default it is recognised in each file.
        text_field: The column of a table that holds the text, in `text`.
        granularity: `coarse` or `fine` senses. By default, those that the model was loaded with: `coarse`.

    Returns:
        The key, and where there are gold labels its scores beside two baselines.

    Raises:
        InputError: If an option is wrong, or the data is malformed or in another language.
    """
    require_number("wsi_2013_thresh", wsi_2013_thresh, 0, 1)
    require_choice("the source", source, SOURCES)
    if text is not None and not induce:
        raise InputError("--text is for --induce")
    reader = Reader([], text_format, text_field, language=language).reading([] if text is None else text)
    reader.files()
    path = _existing(data)
    key_path = as_path(out, "out")
    with guarding([key_path]):
        loaded: SenseModel = opened(model).in_language(language).at_granularity(granularity)

        from polylm_torch.evaluation.wsi.labelling import label_senses
        from polylm_torch.evaluation.wsi.semeval import read_semeval
        from polylm_torch.evaluation.wsi.table import read_table
        from polylm_torch.inference.predictions import require_source

        require_source(loaded, source)
        if pretokenized:
            loaded = replace(loaded, stream=as_pretokenized(loaded.stream))
        task = read_table(path, loaded) if tables_in(path) else read_semeval(path, loaded.stream, as_published)
        if not (language or pretokenized):
            require_english_rows(loaded, [instance.occurrence for instance in task.instances], path)
        if induce:
            loaded = _with_senses_from(loaded, task, reader)
        result = label_senses(loaded, task, source, wsi_2013_thresh, as_published)
        deliver(key_path, lambda path: write_text(path, format_key(result.key, result.task)))
    return result


def _with_senses_from(model: SenseModel, task: WsiData, reader: Reader) -> SenseModel:
    """As Amrami and Goldberg (2019) make them."""
    from polylm_torch.induction import from_text

    given = [x.occurrence._replace(entry=x.occurrence.entry.as_inventory_of(model)) for x in task.instances]
    counts = Counter(occurrence.entry for occurrence in given)
    in_text = Lexicon(counts, model).find_all(reader.paragraphs_for(model.stream))
    passages = given_passages(given, seed=0) + sample_passages(in_text, dict.fromkeys(counts, FROM_TEXT), seed=0)
    with TemporaryDirectory(prefix="polylm-", ignore_cleanup_errors=True) as scratch:
        induced = from_text.induce(model, counts, passages, Path(scratch), from_text.LEAST_GIVEN, seed=0)
    return induced.model.on(model.device, model.network.precision)


def wic(
    model: ModelLike,
    data: PathName,
    *,
    split: str = "dev",
    features: str = "both",
    threshold: float | None = None,
    out: PathName | None = None,
    granularity: str | None = None,
) -> WicResult:
    """`polylm wic`: fit a classifier on Word-in-Context's training set, and report on another.

    Args:
        model: One that is loaded, or its name or path.
        data: The folder that holds train/, dev/ and test/.
        split: `dev` or `test`.
        features: `both`, for a logistic regression; or `meaning`, `vectors` or `senses` alone.
        threshold: What a single feature is held against. By default, its median.
        out: A file to write T or F to, for each pair.
        granularity: `coarse` or `fine` senses. By default, those that the model was loaded with: `coarse`.

    Returns:
        The answers, and their accuracy if the set has gold labels.

    Raises:
        InputError: If an option is wrong, or the data is missing or malformed.
    """
    require_choice("split", split, ("dev", "test"))
    require_choice("features", features, WIC_FEATURES)
    if threshold is not None:
        require_number("threshold", threshold, -1, 1)
        if features == "both":
            raise InputError("--threshold needs --features meaning, vectors or senses")
    folder = _existing(data)
    answers_path = as_path(out, "out")

    from polylm_torch.evaluation.wic import evaluate_wic, read_wic

    with guarding([answers_path]):
        train = read_wic(folder, "train")
        test = read_wic(folder, split)
        result = evaluate_wic(opened(model).at_granularity(granularity), train, test, features, threshold)
        answers = "".join("T\n" if same else "F\n" for same in result.same)
        deliver(answers_path, lambda path: write_text(path, answers))
    return result


def wsd(
    model: ModelLike,
    data: PathName,
    *,
    wordnet: PathName = WORDNET_FOLDER,
    train: PathName | None = None,
    training_data: bool = True,
    definitions: bool = True,
    usage_examples: bool = True,
    max_examples_per_sense: int = 1_000_000,
    source: str = "prediction",
    out: PathName | None = None,
    granularity: str | None = None,
) -> dict[str, WsdResult]:
    """`polylm wsd`: disambiguate the all-words test sets against WordNet 3.0.

    Args:
        model: One that is loaded, or its name or path.
        data: The folder that holds Evaluation_Datasets/ and Training_Corpora/.
        wordnet: The folder of WordNet 3.0's database.
        train: A .data.xml file to learn the mapping of senses from. By default, SemCor in `data`.
        training_data: Whether to learn from that corpus.
        definitions: Whether to learn from WordNet's definitions.
        usage_examples: Whether to learn from WordNet's examples.
        max_examples_per_sense: Learn from no more than this many of each sense.
        source: `prediction` for qp, or `disambiguation` for qd.
        out: A new folder to write a key for each test set to.
        granularity: `coarse` or `fine` senses. By default, those that the model was loaded with: `coarse`.

    Returns:
        The answers and scores of each test set, by its name.

    Raises:
        InputError: If an option is wrong, or the data or WordNet is missing or malformed.
    """
    require_whole("max_examples_per_sense", max_examples_per_sense, least=1)
    require_choice("the source", source, SOURCES)
    folder = _existing(data)
    test_paths = find_corpora(folder / "Evaluation_Datasets")
    if not test_paths:
        raise InputError(f"{folder} has no Evaluation_Datasets/<name>/<name>.data.xml")
    train_path = (as_path(train, "train") or find_semcor(folder)) if training_data else None
    if training_data and not train_path:
        raise InputError(f"{folder / 'Training_Corpora'} has no semcor.data.xml; give --train or --notraining_data")
    wordnet_folder = as_path(wordnet, "wordnet")
    read_wordnet(wordnet_folder, set())  # fail now, not after tagging SemCor
    keys_folder = as_path(out, "out")
    if keys_folder:
        require_empty(keys_folder)

    with guarding(folders=[keys_folder]):
        loaded = opened(model).at_granularity(granularity)

        from polylm_torch.evaluation.wsd import WsdOptions, evaluate_wsd
        from polylm_torch.inference.predictions import require_source

        require_source(loaded, source)
        tests = {corpus_name(path): read_corpus(path, loaded) for path in test_paths}
        corpus = read_corpus(train_path, loaded) if train_path else None
        if corpus and not corpus.gold:
            raise InputError(f"the training corpus {train_path} has no .gold.key.txt beside it")
        options = WsdOptions(definitions, usage_examples, max_examples_per_sense, source)
        results = evaluate_wsd(loaded, corpus, tests, wordnet_folder, options)
        deliver(keys_folder, lambda path: _write_wsd_keys(results, path))
    return results


def _write_wsd_keys(results: dict[str, WsdResult], folder: Path) -> None:
    with new_folder(folder) as scratch:
        for name, result in results.items():
            lines = (f"{instance} {key}\n" for instance, key in result.answers.items())
            write_text(scratch / f"{name}{KEY_ENDING}", "".join(lines))


def _existing(data: PathName) -> Path:
    path = as_path(data, "data")
    if not path.exists():
        raise InputError(f"{path} does not exist")
    return path
