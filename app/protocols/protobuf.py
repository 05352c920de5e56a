"""Protocol Buffers messages, declared with only the fields that are read.

A field that is declared as bytes in place of a message stays unparsed, and can be the key of a cache.
"""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory

from app.errors import BadInput
from app.ingest.limits import MAX_ROWS, check_limit
from app.pacing import then_rest
from estimators.pacing import STEP

MAX_MESSAGES = 4_000_000
_FIELD = re.compile(r"(repeated )?(\w+) (\w+) = (\d+)(?: default ([-\w]+))?")
_Field = descriptor_pb2.FieldDescriptorProto
_LENGTH_DELIMITED = 2
_BYTES_A_STEP = 2**20


def each(repeated: Any) -> Iterable[Any]:
    """The messages of a repeated field. A slice is the quickest to go through, but holds an object for each."""
    if (count := len(repeated)) <= STEP:
        listed: list[Any] = repeated[:]
        return listed
    check_limit(count, MAX_ROWS, "points")
    return (entry for start in range(0, count, STEP) for entry in repeated[start : start + STEP])


class Messages:
    """Message classes, from a keyword each with its fields as in a .proto file: `repeated bytes labels = 1; …`."""

    def __init__(self, **messages: str) -> None:
        file = descriptor_pb2.FileDescriptorProto(name="messages", syntax="proto2")
        self._opens_entry = np.zeros(256, bool)
        for name, fields in messages.items():
            declared = file.message_type.add(name=name)
            for repeated, sort, field_name, number, default in _FIELD.findall(fields):
                label = _Field.LABEL_REPEATED if repeated else _Field.LABEL_OPTIONAL
                field = declared.field.add(name=field_name, number=int(number), label=label)
                if sort in messages:
                    field.type, field.type_name = _Field.TYPE_MESSAGE, f".{sort}"
                else:
                    field.type = getattr(_Field, f"TYPE_{sort.upper()}")
                if default:
                    field.default_value = default
                if sort in messages or (repeated and sort == "bytes"):
                    tag = int(number) << 3 | _LENGTH_DELIMITED
                    self._opens_entry[[tag, tag | 0x80]] = True
        pool = descriptor_pool.DescriptorPool()
        pool.Add(file)
        self._classes = {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in messages}

    def __getitem__(self, name: str) -> Any:
        return self._classes[name]

    def parse(self, name: str, body: bytes) -> Any:
        """A whole request. The library refuses deep nesting, but two bytes can still ask it for a hundred."""
        if len(body) > 2 * MAX_MESSAGES:
            data = np.frombuffer(body, np.uint8)
            steps = (data[start : start + _BYTES_A_STEP] for start in range(0, len(data), _BYTES_A_STEP))
            check_limit(sum(int(self._opens_entry[step].sum()) for step in steps), MAX_MESSAGES, "messages and labels")
        try:
            return then_rest(self._classes[name].FromString, body)
        except message.DecodeError:
            raise BadInput(f"the body is not a protobuf {name}, or is cut short") from None
