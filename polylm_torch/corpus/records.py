"""The rows of tables that are not text: Parquet files and data frames."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol, cast

from polylm_torch.errors import InputError
from polylm_torch.files import require_not_output

Record = Mapping[str, object]  # a row, by the names of its columns

_ROWS_AT_ONCE = 64  # each of which can be a book


class DataFrame(Protocol):
    """Of pandas, Polars or PyArrow."""

    @property
    def columns(self) -> object: ...


def is_parquet(path: Path | None) -> bool:
    """By the signature at both its ends, or else by its name."""
    if not (path and path.is_file()):
        return False
    with open(path, "rb") as file:
        is_signed = file.read(4) == b"PAR1" and file.seek(-4, 2) > 0 and file.read() == b"PAR1"
    return is_signed or path.suffix.lower() == ".parquet"


def parquet_records(path: Path) -> Iterator[Record]:
    require_not_output(path)
    try:
        import pyarrow
        from pyarrow.parquet import ParquetFile
    except ModuleNotFoundError as error:
        raise InputError(f"{path} is a Parquet file, which needs PyArrow: pip install pyarrow") from error
    try:
        # With a buffer it reads a page at a time, and not a whole group of rows.
        with ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            for batch in file.iter_batches(_ROWS_AT_ONCE, use_threads=False):
                yield from batch.to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"cannot read {path} as Parquet: {error}") from error


def records_of(frame: DataFrame) -> list[Record]:
    import narwhals

    try:
        return list(narwhals.from_native(cast(Any, frame), eager_only=True).iter_rows(named=True))
    except (TypeError, narwhals.exceptions.NarwhalsError) as error:
        raise InputError(f"cannot read this {type(frame).__name__} as a data frame: {error}") from error
