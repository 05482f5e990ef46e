"""Parquet files, a bounded number of rows at a time."""

import io
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from pagetrail.readers.arrow import column_of
from pagetrail.readers.columns import Coded, Column, Table
from pagetrail.readers.names import Layout
from pagetrail.readers.text import check_expansion, unreadable

_ROWS_A_BATCH, _NESTED_ROWS_A_BATCH = 100_000, 5000


class Parquet:
    def __init__(self, path: str, file: IO[bytes]) -> None:
        self._path, self.size = path, file.seek(0, io.SEEK_END)
        with self._explained():
            facts = pyarrow.parquet.read_metadata(file)
            # Asking for a group's columns would say more, but aborts the process if their metadata is damaged.
            sizes = (facts.row_group(at).total_byte_size for at in range(facts.num_row_groups))
            check_expansion(path, max(sum(sizes), 8 * facts.num_rows), self.size)
            # A long text that is stored once must not be copied for each row.
            columns = [facts.schema.column(at).path for at in range(facts.num_columns)]
            self._file = pyarrow.parquet.ParquetFile(
                file, metadata=facts, read_dictionary=columns, buffer_size=2**20, pre_buffer=False
            )
            self.names, self.rows = self._file.schema_arrow.names, facts.num_rows

    def tables(self, layout: Layout) -> Iterator[tuple[Table, Callable[[int], str]]]:
        """Each with a way to show one of its rows."""
        with self._explained():
            is_nested = any(pa.types.is_nested(self._file.schema_arrow.field(name).type) for name in layout.names)
            size = _NESTED_ROWS_A_BATCH if is_nested else _ROWS_A_BATCH
            for group in range(self._file.num_row_groups):
                for batch in self._file.iter_batches(size, [group], layout.names, use_threads=False):
                    columns = {name: column_of(batch[name], is_time=name in layout.time_names) for name in layout.names}
                    yield layout.table(columns.__getitem__, np.arange(len(batch)), "Parquet"), partial(_shown, columns)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, ValueError, OverflowError, KeyError) as error:
            raise unreadable(self._path, error) from None


def _shown(columns: dict[str, Column], row: int) -> str:
    def value(column: Column) -> Any:
        return column.values[column.codes[row]] if isinstance(column, Coded) else next(iter(column[row : row + 1]))

    return json.dumps({name: value(column) for name, column in columns.items()}, default=str, ensure_ascii=False)
