"""Columns as Arrow holds them, from Parquet files and from the CSV reader."""

from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pagetrail.core.arrays import Floats
from pagetrail.readers.columns import Coded, Column
from pagetrail.readers.text import check_expansion, unreadable

_ROWS_A_BATCH = 50_000
_LARGEST_EXACT = 2**53


def column_of(chunks: Any, is_time: bool) -> Column:
    array = chunks.combine_chunks() if isinstance(chunks, pa.ChunkedArray) else chunks
    if pa.types.is_nested(array.type):
        return list(array.to_pylist(maps_as_pydicts="lossy"))
    if is_time and (times := _unix_times(array)) is not None:
        return times
    if pa.types.is_dictionary(array.type):  # Its dictionary is that of a whole row group.
        coded = array.indices.dictionary_encode("encode")
        values = array.dictionary.take(coded.dictionary)
    else:
        coded = array.dictionary_encode("encode")
        values = coded.dictionary
    codes = coded.indices.to_numpy()
    if pa.types.is_temporal(values.type):
        values = values.cast(pa.string())
    plain = values.to_pylist()
    return Coded(plain if pa.types.is_string(values.type) else list(map(_as_in_json, plain)), codes.astype(np.int64))


def _as_in_json(value: object) -> object:
    """pandas turns a column of whole ids into floats as soon as one is missing."""
    if isinstance(value, float):
        return None if np.isnan(value) else int(value) if value.is_integer() and abs(value) < _LARGEST_EXACT else value
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return value if value is None or isinstance(value, int | str) else str(value)


def _unix_times(array: Any) -> Floats | None:
    """None unless all are numbers, or all are times with a zone."""
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    is_text = pa.types.is_string(array.type)
    if array.null_count or not len(array):
        return None
    with suppress(pa.ArrowException):
        if (is_text and not array[0].as_py().replace(".", "").isdecimal()) or getattr(array.type, "tz", None):
            seconds: Floats = array.cast(pa.timestamp("ns", "UTC")).cast(pa.int64()).to_numpy() / 1e9
            return seconds
        if not pa.types.is_temporal(array.type) and not (is_text and pc.any(pc.match_substring(array, "+")).as_py()):
            return np.asarray(array.cast(pa.float64(), safe=False))
    return None


class Parquet:
    def __init__(self, path: str, file: IO[bytes], size: int) -> None:
        import pyarrow.parquet

        self._path = path
        try:
            facts = pyarrow.parquet.read_metadata(file)
            groups = list(map(facts.row_group, range(facts.num_row_groups)))
            chunks = (group.column(at) for group in groups for at in range(group.num_columns))
            sizes = (max(chunk.total_uncompressed_size, chunk.num_values // 8) for chunk in chunks)
            check_expansion(path, max(sum(sizes), 8 * facts.num_rows), size)
            # A long text that is stored once must not be copied for each row.
            texts = [facts.schema.column(at).path for at in range(facts.num_columns)]
            self._file = pyarrow.parquet.ParquetFile(
                file, metadata=facts, read_dictionary=texts, buffer_size=2**20, pre_buffer=False
            )
            self.names, self.rows = self._file.schema_arrow.names, facts.num_rows
        except (pa.ArrowException, OSError, ValueError) as error:
            raise unreadable(path, error) from None

    def batches(self, names: list[str]) -> Iterator[Any]:
        try:
            yield from self._file.iter_batches(_ROWS_A_BATCH, columns=names, use_threads=False)
        except (pa.ArrowException, OSError, ValueError) as error:
            raise unreadable(self._path, error) from None
