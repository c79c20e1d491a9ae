"""Label every word of raw text that has several senses."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from polylm_torch.cli import arguments
from polylm_torch.cli.output import printable
from polylm_torch.errors import InputError

if TYPE_CHECKING:
    from polylm_torch.api.tagging import Tag
    from polylm_torch.corpus.documents import Line


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    arguments.add_model(parser)
    add("file", nargs="?", type=Path, metavar="FILE", help="raw text, or a folder of it (default: standard input)")
    add("--format", choices=["text", "jsonl"], default="text", help="jsonl has character offsets")
    add("--words", nargs="+", dest="listed", metavar="WORD", help="label these lemmas alone")
    add("--pretokenized", action="store_true", help="the text is the model's tokens, with spaces between them")
    add("--separately", action="store_true", help="mask one word at a time, which is several times as slow")
    arguments.add_text_options(parser)
    arguments.add_sense_source(parser)
    arguments.add_language(parser)


def run(args: Namespace) -> None:
    from polylm_torch.text.languages import count_words, require_english

    path = None if args.file in (None, Path("-")) else args.file
    reader = arguments.reader(args, [path], args.pretokenized)
    is_typed = path is None and sys.stdin.isatty()  # so each line wants its answer before the next comes
    documents = (replace(reader, layout=reader.layout or "lines") if is_typed else reader).documents()
    model = arguments.load_model(args).in_language(args.language)
    for document in documents:
        must_be_english = model.stream.language == "en" and not (args.language or args.pretokenized or is_typed)
        if document.layout == "conllu":
            raise InputError(f"{document.path or 'standard input'} is CoNLL-U; give its sentences as plain text")
        while blocks := list(islice(document.blocks, 1 if is_typed else 256)):
            texts = ["\n".join(line.text for line in block) for block in blocks]
            if must_be_english:
                require_english(count_words(" ".join(texts)[:100_000]), document.path or "the text", False)
                must_be_english = False
            tagged = model.tag_batch(
                texts, args.sense_prob_source, args.listed, args.pretokenized, separately=args.separately
            )
            for line, tags in chain.from_iterable(map(_by_line, blocks, tagged)):
                if args.format == "jsonl":
                    file = {"file": str(document.path)} if document.path != path else {}
                    print(json.dumps({**file, "line": line.number, "text": line.text, "tags": list(map(vars, tags))}))
                else:
                    print(printable(_marked(line.text, tags).replace("\n", "\\n")))


def _by_line(block: "list[Line]", tags: "list[Tag]") -> "Iterator[tuple[Line, list[Tag]]]":
    """A wrapped paragraph is tagged whole, and written line by line."""
    if len(block) == 1:
        yield block[0], tags
        return
    start = 0
    for line in block:
        own = (tag for tag in tags if start <= tag.start < start + len(line.text))
        yield line, [replace(tag, start=tag.start - start, end=tag.end - start) for tag in own]
        start += len(line.text) + 1


def _marked(text: str, tags: "list[Tag]") -> str:
    parts, done = [], 0
    for tag in tags:
        parts.append(f"{text[done : tag.end]}#{tag.sense}")
        done = tag.end
    return "".join(parts) + text[done:]
