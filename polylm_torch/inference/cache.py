"""Vectors that were read before, kept on disk so that no text is read twice. docs/speed.md says where.

An entry's key is a digest of all that its vectors depend on, so none can be stale. The cache only saves time: where it
is damaged, locked or cannot be written, the encoder runs.
"""

import logging
import os
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import torch
from xxhash import xxh3_64_digest, xxh3_128, xxh3_128_digest

import polylm_torch
from polylm_torch.errors import InputError
from polylm_torch.files import cache_folder
from polylm_torch.inference.meaning import Vectors, read_meanings, space_of
from polylm_torch.inference.passes import Query, Reading
from polylm_torch.sense_model import TABLES, SenseModel

log = logging.getLogger(__name__)

SIZE_VARIABLE = "POLYLM_VECTOR_CACHE_MB"

_USUAL_MEGABYTES = 1000
_WAIT_SECONDS = 10  # for another run's write
_CHECKSUM_BYTES = 8
_SIGNATURE_WIDTH = 4
_SIGNATURE_STEP = 1e-3  # of an embedding's usual length: far above float32's rounding, and far below int8's


class CachedReader:
    """`read_meanings` for one model, whose weights must not change while this is in use."""

    def __init__(self, model: SenseModel, reading: Reading) -> None:
        self._model = model
        self._reading = reading
        self._store = _Store(cache_folder() / "vectors" / "vectors.sqlite", _most_bytes())
        self._of_encoder = encoder_digest(model) + repr(reading).encode()
        self._signatures = _token_signatures(model)

    def read(self, queries: Sequence[Query]) -> Vectors:
        keys = list(map(self._key, queries))
        found = self._store.get(keys)
        unread = {key: query for key, query in zip(keys, queries, strict=True) if key not in found}
        if unread:
            vectors = torch.cat(read_meanings(self._model, list(unread.values()), self._reading), 1).numpy()
            new = {key: row.tobytes() for key, row in zip(unread, vectors, strict=True)}
            self._store.put(new)
            found |= new
        D = self._model.config.embedding_size
        rows = np.frombuffer(bytearray().join(found[key] for key in keys), np.float32)
        both = torch.from_numpy(rows).view(len(keys), D + space_of(self._model).width)
        return Vectors(both[:, :D], both[:, D:])

    def _key(self, query: Query) -> bytes:
        place = repr((query.slot, query.read_at)).encode()
        return xxh3_128_digest(self._of_encoder + self._signatures[list(query.ids)].tobytes() + place)


def encoder_digest(model: SenseModel) -> bytes:
    """Of all that decides a window's vectors, but for its tokens' embeddings. New senses leave it as it is."""
    network = model.network
    settings = polylm_torch.__version__, model.device.type, network.precision, model.config.n_attention_heads
    digest = xxh3_128(repr([*settings, model.config.kind]).encode())
    # A disambiguation layer puts the senses themselves into the text.
    left_out = () if model.config.use_disambiguation_layer else TABLES
    weights = [tensor for name, tensor in model.weights.items() if name not in left_out]
    own_marks = torch.tensor([model.vocabulary.special_ids], device=model.device)
    with torch.no_grad():
        weights.append(network.embed(network.inventory(), own_marks))
    for tensor in *weights, *vars(space_of(model)).values():
        if tensor is not None:
            digest.update(tensor.detach().float().cpu().contiguous().numpy().data)
    return digest.digest()


@torch.no_grad()
def _token_signatures(model: SenseModel) -> np.ndarray:
    """[V, 5]: each token's id, and a few numbers that stand for it as an input.

    New senses keep that input, but only to within rounding, so its bytes would not do. Where rounding does change a
    signature, that costs one more reading.
    """
    network = model.network
    table = network.embeddings.float()
    directions = torch.randn(table.shape[1], _SIGNATURE_WIDTH, generator=torch.Generator().manual_seed(0))
    rows = network.sense_rows
    shares = network.sense_weights.float().masked_fill(rows == 0, -torch.inf).softmax(1)
    # In float64, which no setting of PyTorch's rounds.
    of_senses = torch.cat([part.double() @ directions.to(part.device).double() for part in table.split(4096)])
    of_tokens = (shares[..., None] * of_senses[rows]).sum(1)
    step = _SIGNATURE_STEP * table[rows[model.vocabulary.mask_id, 0]].norm()
    return np.column_stack([np.arange(len(rows)), (of_tokens / step).round().long().cpu().numpy()])


def _most_bytes() -> int:
    megabytes = os.environ.get(SIZE_VARIABLE) or str(_USUAL_MEGABYTES)
    if not megabytes.isdecimal():
        raise InputError(f"{SIZE_VARIABLE} is a whole number of megabytes, or 0 for no cache, not {megabytes!r:.40}")
    return int(megabytes) * 1_000_000


class _Store:
    """Bytes by key. When it is full, those that were used longest ago go first."""

    def __init__(self, path: Path, most_bytes: int) -> None:
        self._path = path
        self._most_bytes = most_bytes
        self._is_on = most_bytes > 0

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found = {}
        if self._is_on:
            with self._going_without(), self._connection() as database:
                for key in keys:
                    row = database.execute("SELECT value FROM entries WHERE key = ?", [key]).fetchone()
                    if row and isinstance(row[0], bytes) and row[0] == _sealed(key, row[0][_CHECKSUM_BYTES:]):
                        found[key] = row[0][_CHECKSUM_BYTES:]
                # To the hour, so that a run which follows another at once has nothing to write.
                now = _hour()
                renewed = ((now, key, now) for key in found)
                database.executemany("UPDATE entries SET used = ? WHERE key = ? AND used < ?", renewed)
        return found

    def put(self, values: Mapping[bytes, bytes]) -> None:
        if self._is_on:
            with self._going_without(), self._connection() as database:
                rows = ((key, _hour(), _sealed(key, value)) for key, value in values.items())
                database.executemany("REPLACE INTO entries VALUES (?, ?, ?)", rows)
                oldest = "SELECT rowid FROM entries ORDER BY used, rowid LIMIT 64"
                while _bytes_in_use(database) > self._most_bytes:
                    if not database.execute(f"DELETE FROM entries WHERE rowid IN ({oldest})").rowcount:
                        break

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        """For one transaction. None is kept, so threads and forks need no care."""
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # vectors tell something of their text
        with closing(sqlite3.connect(self._path, timeout=_WAIT_SECONDS)) as database, database:
            database.execute("PRAGMA auto_vacuum = FULL")  # so that the file shrinks with its content
            database.execute("PRAGMA synchronous = OFF")  # what a crash damages fails its checksum
            database.execute("CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, used INTEGER, value BLOB)")
            database.execute("CREATE INDEX IF NOT EXISTS by_use ON entries (used)")
            yield database

    @contextmanager
    def _going_without(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.OperationalError, OSError) as error:
            log.info("going on without the cache %s: %s", self._path, error)
            self._is_on = False
        except sqlite3.DatabaseError:  # it is damaged, and the next use starts a new one
            with suppress(OSError):
                self._path.unlink()


def _sealed(key: bytes, value: bytes) -> bytes:
    return xxh3_64_digest(key + value) + value


def _hour() -> int:
    return int(time.time() // 3600)


def _bytes_in_use(database: sqlite3.Connection) -> int:
    pragmas = "page_count", "freelist_count", "page_size"
    pages, free, size = (database.execute(f"PRAGMA {name}").fetchone()[0] for name in pragmas)
    return (pages - free) * size
