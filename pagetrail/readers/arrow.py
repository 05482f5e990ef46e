"""Columns as Arrow holds them, from Parquet files and from the CSV reader."""

from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from pagetrail.readers.columns import Coded, Column

_LARGEST_EXACT = 2**53


def csv_table(data: bytes, delimiter: str, width: int, wanted: Iterable[int]) -> Any:
    """Its columns are named by their positions, and all are text. None if a row has another width, or bad UTF-8."""
    names = list(map(str, wanted))
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data), column_names=list(map(str, range(width)))),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), include_columns=names),
        )
    except pa.ArrowException:
        return None


def column_of(chunks: Any, is_time: bool) -> Column:
    array = chunks.combine_chunks() if isinstance(chunks, pa.ChunkedArray) else chunks
    if pa.types.is_nested(array.type):
        return list(array.to_pylist(maps_as_pydicts="lossy"))
    if isinstance(array.type, pa.BaseExtensionType) or pa.types.is_decimal(array.type):
        return list(map(_as_in_json, array.to_pylist()))
    if is_time and (times := _times(array)) is not None:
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
    if isinstance(value, Decimal) and value == int(value):
        return int(value)
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return value if value is None or isinstance(value, int | str) else str(value)


def _times(array: Any) -> NDArray[Any] | None:
    """None unless all are numbers, or all are ISO 8601 and either all or none have a zone."""
    array = array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
    is_text = pa.types.is_string(array.type)
    if array.null_count or not len(array):
        return None
    if pa.types.is_timestamp(array.type):
        times = np.asarray(array.cast(pa.timestamp("us", array.type.tz), safe=False))
        return times.view(np.int64).clip(max=9e16) / 1e6 if array.type.tz else times
    for kind in (pa.float64(), pa.timestamp("ns", "UTC"), pa.timestamp("ns")) if is_text else [pa.float64()]:
        with suppress(pa.ArrowException):
            array[:1].cast(kind, safe=is_text)  # Failing takes long for each value.
            if kind != pa.float64():
                return _times(array.cast(kind))
            if not (is_text and pc.any(pc.match_substring(array, "+")).as_py()):
                return np.asarray(array.cast(kind, safe=False))
    return None
