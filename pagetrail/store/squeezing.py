"""Compression for the large values. Page ids repeat in them, so even the quickest level about halves them."""

from cramjam import zstd


def squeezed(data: bytes) -> bytes:
    return data and bytes(zstd.compress(data, level=1))


def unsqueezed(data: bytes) -> bytes:
    return data and bytes(zstd.decompress(data))
