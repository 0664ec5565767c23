"""Parquet, with its size checked before and while it is decoded."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from rungwise.core.errors import InputError
from rungwise.core.tables import limits
from rungwise.core.tables.records import rows_from
from rungwise.core.tables.rows import Row

_BATCH_ROWS = 64


def read_parquet(data: bytes, path: Path, expected: Collection[str]) -> Iterator[Row]:
    numbered = enumerate(_records(data, path), 1)
    return rows_from(((f"row {number}", record) for number, record in numbered), path, expected)


def _records(data: bytes, path: Path) -> Iterator[dict[str, Any]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        _check_declared_size(file.metadata, len(data), path)
        # A repeated value is stored once, so the declared size can be far below the real one.
        decoded_bytes = 0
        for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
            decoded_bytes += batch.nbytes
            if decoded_bytes > limits.MAX_BYTES:
                raise InputError(path, limits.TOO_EXPANDED)
            yield from batch.to_pylist()
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(path, f"the Parquet file is damaged or cut short ({error}).") from error


def _check_declared_size(metadata: Any, packed_bytes: int, path: Path) -> None:
    if metadata.num_rows > limits.MAX_ROWS:
        raise InputError(path, limits.TOO_MANY_ROWS)
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    if sum(group.total_byte_size for group in groups) > limits.unpacked_limit_bytes(packed_bytes):
        raise InputError(path, limits.TOO_EXPANDED)
    cells = sum(g.column(index).num_values for g in groups for index in range(g.num_columns))
    if cells > limits.MAX_CELLS:
        raise InputError(path, limits.TOO_MANY_CELLS)
