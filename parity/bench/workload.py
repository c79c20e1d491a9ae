"""One side of a measurement, in a process of its own: python -m parity.bench.workload JOB.

It does its work once for each line that it reads, so that the sides can take turns.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import count, cycle, islice
from typing import Any

import numpy as np

from parity.bench import PEERS
from parity.bench.pretrained import encoding, labelling
from polylm_torch.checkpoint.options import TrainingOptions
from polylm_torch.model.config import ModelConfig
from polylm_torch.text.streams.plain import PlainStream
from polylm_torch.text.vocabulary import Vocabulary

N_TOKENS = 86_000
N_POLYSEMOUS = 10_143  # which makes 157,000 senses, as in the paper
ROWS = 32
# As the presets have them. Those import torch, which has no place in the reference's measured memory.
SIZES = {"small": ModelConfig(), "base": ModelConfig(256, 1024, n_prediction_layers=12)}
INFERENCE_INSTANCES = 256
INFERENCE_LENGTHS = (10, 100)


def paper_vocabulary() -> Vocabulary:
    """Made-up words with Zipf's frequencies."""
    counts = {f"w{rank}": 10**8 // rank for rank in range(1, N_TOKENS - 4)}  # and five special tokens
    return Vocabulary.from_counts(counts.items(), 0).with_senses_by_count(10**8 // N_POLYSEMOUS, 8)


def training_inputs(vocabulary: Vocabulary, length: int) -> Iterator[dict[str, np.ndarray]]:
    """Full rows, and a number of targets that varies from batch to batch as it does in training."""
    rng = np.random.default_rng(0)
    frequencies = np.array(vocabulary.counts) / sum(vocabulary.counts)
    for _ in count():
        unmasked = rng.choice(len(vocabulary), (ROWS, length), p=frequencies)
        unmasked[:, [0, -1]] = vocabulary.frame_ids[:2]
        positions = np.flatnonzero(np.pad(rng.random((ROWS, length - 2)) < TrainingOptions.mask_prob, ((0, 0), (1, 1))))
        masked = unmasked.copy()
        masked.flat[positions] = vocabulary.mask_id
        yield {
            "unmasked": unmasked,
            "masked": masked,
            "lengths": np.full(ROWS, length),
            "target_positions": positions,
            "targets": unmasked.flat[positions],
        }


def inference_inputs(vocabulary: Vocabulary) -> tuple[list[list[int]], list[int]]:
    rng = np.random.default_rng(0)
    frequencies = np.array(vocabulary.counts) / sum(vocabulary.counts)
    sizes = np.linspace(*INFERENCE_LENGTHS, INFERENCE_INSTANCES).round().astype(int) - 2  # less <S> and </S>
    rows = [rng.choice(len(vocabulary), [size], p=frequencies).tolist() for size in rng.permutation(sizes)]
    return rows, [int(rng.integers(len(row))) for row in rows]


def matrix_flops(task: str, config: ModelConfig, length: int) -> float:
    """The arithmetic of the matrix products that the port cannot avoid."""
    D = config.embedding_size
    F = config.bert_intermediate_size

    def encoders(L: int, targets: float, layers: list[int]) -> float:
        attention = 2 * L * (3 * D * D + 2 * L * D)
        after_it = 2 * (D * D + 2 * D * F)
        # Every pass but the first needs its last layer at the targets alone.
        return sum(layers) * (attention + L * after_it) - (len(layers) - 1) * (L - targets) * after_it

    disambiguation = config.n_disambiguation_layers
    prediction = config.n_prediction_layers
    if task == "infer":
        return sum(
            encoders(round(L), 1, [disambiguation, prediction])
            for L in np.linspace(*INFERENCE_LENGTHS, INFERENCE_INSTANCES)
        )
    targets = TrainingOptions.mask_prob * (length - 2)
    softmax = 2 * targets * D * (N_TOKENS + 7 * N_POLYSEMOUS)
    return 3 * ROWS * (encoders(length, targets, [disambiguation, disambiguation, prediction]) + softmax)


def _reference(task: str, config: ModelConfig, vocabulary: Vocabulary, length: int) -> Callable[[], object]:
    from parity.reference_side import build_reference, query_inputs

    reference = build_reference(
        config if task == "train" else replace(config, dropout=0.0), TrainingOptions(), vocabulary
    )
    if task == "train":
        batches = training_inputs(vocabulary, length)
        return lambda: reference.step([next(batches)])
    rows, foci = inference_inputs(vocabulary)
    groups = [slice(start, start + ROWS) for start in range(0, len(rows), ROWS)]
    return lambda: [reference.infer(query_inputs(rows[g], foci[g], vocabulary, length), ["qp"]) for g in groups]


def _port(job: dict[str, Any], config: ModelConfig, vocabulary: Vocabulary) -> Callable[[], object]:
    import torch

    from parity.port_side import as_batch
    from polylm_torch.api.model import LoadedModel
    from polylm_torch.checkpoint.state import Checkpoint
    from polylm_torch.model.devices import PRECISIONS, choose_device
    from polylm_torch.sense_model import SenseModel, new_network
    from polylm_torch.training.compiled import CompiledTrainer
    from polylm_torch.training.step import Trainer

    name, _, is_compiled = job["implementation"].partition(", ")
    device = choose_device(job["device"])
    precision = PRECISIONS[name]
    model = SenseModel(new_network(config, vocabulary, torch.Generator().manual_seed(0)), vocabulary, PlainStream())
    if job["task"] == "train":
        trainer = (CompiledTrainer if is_compiled else Trainer)(Checkpoint(model), device, precision)
        # Made beforehand, as training makes them in a thread.
        steps = cycle([[as_batch(x)] for x in islice(training_inputs(vocabulary, job["length"]), 40)])
        return lambda: trainer.steps(list(islice(steps, _times_a_turn(job))))[0][-1]
    loaded = LoadedModel(model.on(device, precision).network, vocabulary, model.stream)
    rows, foci = inference_inputs(vocabulary)
    texts = [[vocabulary.tokens[token] for token in row] for row in rows]
    return lambda: loaded.disambiguate_batch(texts, foci)


def _times_a_turn(job: dict[str, Any]) -> int:
    """A GPU is given several steps at once, as in training."""
    if job["task"] != "train" or job["implementation"] in PEERS.values():
        return 1

    from polylm_torch.training.loop import STEPS_AT_ONCE

    return STEPS_AT_ONCE.get(job["device"].partition(":")[0], 1)


def _matrix_work(job: dict[str, Any]) -> Callable[[], object]:
    """Ten products the size of BASE's largest."""
    import torch

    from polylm_torch.model.devices import PRECISIONS

    dtype = PRECISIONS[job["implementation"]]
    x = torch.randn(4096, 256, dtype=dtype)
    weight = torch.randn(256, 1024, dtype=dtype)
    y = x @ weight
    return lambda: [torch.mm(x, weight, out=y) for _ in range(10)][-1][0, 0].item()


def _peak_bytes() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def work_of(job: dict[str, Any]) -> tuple[Callable[[], object], float]:
    """What is timed, and its number of arithmetic operations if that is known."""
    if job["task"] == "matrix":
        return _matrix_work(job), 10 * 2 * 4096 * 256 * 1024
    if job["task"] == "encode":
        return encoding(job), 0
    if job["task"] == "label":
        return labelling(job), 0
    config = SIZES[job["size"]]
    vocabulary = paper_vocabulary()
    flops = matrix_flops(job["task"], config, job["length"])
    if job["implementation"] == "reference_tf":
        return _reference(job["task"], config, vocabulary, job["length"]), flops
    return _port(job, config, vocabulary), flops


def main(job: dict[str, Any]) -> None:
    """The port gets the process's settings that the `polylm` command gives it."""
    with ExitStack() as settings:
        if job["implementation"] not in PEERS.values():
            from polylm_torch.process import fast_products, reuse_freed_memory

            reuse_freed_memory()
            settings.enter_context(fast_products())
        work, flops = work_of(job)
        for _ in sys.stdin:
            start = time.perf_counter()
            work()
            seconds = (time.perf_counter() - start) / _times_a_turn(job)
            print(json.dumps({"seconds": seconds, "peak_bytes": _peak_bytes(), "flops": flops}), flush=True)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
