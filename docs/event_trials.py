"""Train the event model's variants with one seed, and score their thematic fit.

python docs/event_trials.py PARSED RATINGS OUT SEED

PARSED is a folder of CoNLL-U files, and RATINGS the folder of the five tables below. The models are kept in OUT.
"""

import sys
from pathlib import Path
from typing import Any

import polylm_torch
from polylm_torch.corpus.documents import Reader
from polylm_torch.event_model.reading import read_events
from polylm_torch.process import fast_products, reuse_freed_memory

VARIANTS: dict[str, dict[str, Any]] = {
    "base": {},
    "shared": {"shared": True},
    "pretrained": {"shared": True, "start_model": "wiki-bert"},
    "frozen": {"shared": True, "start_model": "wiki-bert", "frozen": True},
}
RATINGS = "pado", "mcrae", "ferretti_instrument", "ferretti_location", "greenberg"


def main(parsed: Path, ratings: Path, out: Path, seed: int) -> None:
    events = list(read_events(Reader([parsed])))
    for name, options in VARIANTS.items():
        model = polylm_torch.events(events, out / f"{name}-{seed}", seed=seed, **options)
        print(name, model.report)
        for table in RATINGS:
            facts = polylm_torch.probe(model, "fit", ratings / f"{table}.csv").facts
            print(f"  {table}: {facts['spearman']:.3f}, on {facts['scored']} of {facts['rows']} rows", flush=True)


if __name__ == "__main__":
    reuse_freed_memory()
    with fast_products():
        main(Path(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4]))
