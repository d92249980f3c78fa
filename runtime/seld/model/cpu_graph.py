"""Swapping an INT8 file's nodes for the integer ones in its metadata, without the onnx package.

Protobuf readers skip a field that they do not know, and merge a message that is appended to another.
"""

import base64
import zlib
from collections.abc import Iterator
from contextlib import suppress

CPU_KEY = "seld.cpu_nodes"
# Tags of protobuf fields: a model's graph and metadata, and a graph's node and a field that it lacks.
_GRAPH, _METADATA, _NODE, _UNKNOWN = (number << 3 | 2 for number in (7, 14, 1, 3))
_MOST_FIELDS = 100_000


def pack_nodes(graph: bytes, addition: bytes) -> str:
    """`addition` is a model that holds the nodes and their new constants, and `graph` the one that they stand for."""
    return f"{zlib.crc32(graph)} {base64.b64encode(addition).decode()}"


def _number(data: memoryview, at: int) -> tuple[int, int]:
    size = next((size for size in range(1, 11) if data[at + size - 1] < 0x80), 10)
    return sum((byte & 0x7F) << 7 * place for place, byte in enumerate(data[at : at + size])), at + size


def _fields(message: memoryview) -> Iterator[tuple[int, memoryview, memoryview]]:
    """Each field's tag, the bytes from that tag on, and its content."""
    at = 0
    for _ in range(_MOST_FIELDS):
        if at == len(message):
            return
        tag, after_tag = _number(message, at)
        value, start = _number(message, after_tag)
        end = start + value * (tag & 7 == 2)  # ONNX has only numbers and lengths at these levels
        yield tag, message[at:], message[start:end]
        at = end
    raise ValueError("too many fields")


def for_cpu(model: bytes) -> bytes | None:
    """None for a file that has no such nodes, or whose graph another program has changed."""
    if CPU_KEY.encode() not in model:
        return None
    edited = bytearray(model)
    with suppress(LookupError, ValueError):  # ONNX Runtime says what is wrong with a damaged file
        fields = [(tag, content) for tag, _, content in _fields(memoryview(edited))]
        (graph,) = (content for tag, content in fields if tag == _GRAPH)
        entries = ([bytes(text) for _, _, text in _fields(entry)] for tag, entry in fields if tag == _METADATA)
        ((checksum, addition),) = (entry[-1].split() for entry in entries if entry[0] == CPU_KEY.encode())
        if int(checksum) == zlib.crc32(graph):
            for tag, field, _ in _fields(graph):
                if tag == _NODE:
                    field[0] = _UNKNOWN
            return bytes(edited) + base64.b64decode(addition)
    return None
