"""JSON and JSON Lines as Python objects."""

import codecs
import json
import re
from typing import Any

import msgspec
import numpy as np

from app.errors import BadInput, TooLarge
from app.ingest.encoding import decode
from app.ingest.limits import MAX_BAD_ROWS, MAX_NESTING, MAX_PARSED_BYTES, MAX_ROWS, check_limit
from app.pacing import occurrences, then_rest
from estimators.inputs.rows import BadCell
from estimators.pacing import STEP, paced

_decoder = msgspec.json.Decoder()
_checker = msgspec.json.Decoder(msgspec.Raw)
_object_checker = msgspec.json.Decoder(msgspec.defstruct("Object", [], gc=False))
_splitter = msgspec.json.Decoder(list[msgspec.Raw])
_member_splitter = msgspec.json.Decoder(dict[str, msgspec.Raw])
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_DEPTH_STEPS = bytes.maketrans(b'"[{]}', b"\x00\x01\x01\xff\xff")
# The decoder holds the GIL, so big bodies are given to it in parts.
_BYTES_AT_ONCE = 2**19
# Python's own hooks are slower than the built-in ones, but let other threads in.
_yielding_decoder = json.JSONDecoder(
    object_hook=lambda members: members,
    parse_float=lambda text: float(text),
    parse_int=lambda text: int(text),
    parse_constant=lambda text: float(text),
)


class Malformed(BadInput):
    """Text that is not one JSON document."""


def parse_json(body: bytes) -> Any:
    """One JSON document. Bare NaN and Infinity, and numbers beyond a float's range, come out as floats."""
    if len(body) > 2 * MAX_NESTING:
        check_structure(body)
    try:
        return _decoder.decode(body) if len(body) <= 4 * _BYTES_AT_ONCE else _parse_long(body.strip())
    except ValueError:
        return _parse_leniently(body)


def parse_documents(body: bytes) -> list[Any]:
    """Several objects, one after another, or a line each with a `BadCell` for each malformed line."""
    body = body.removeprefix(codecs.BOM_UTF8).lstrip()
    if _is_object(body.partition(b"\n")[0]):
        return parse_lines(body)
    check_structure(body)
    try:
        check_limit(len(then_rest(_object_checker.decode_lines, body)), MAX_ROWS, "rows")
        return list(map(_decoder.decode, paced(then_rest(_checker.decode_lines, body))))
    except (ValueError, RecursionError):
        return []


def parse_lines(body: bytes) -> list[Any]:
    """One item for each line that is not blank: its document, or a `BadCell`."""
    if len(body) > 2 * MAX_ROWS:
        check_limit(max(occurrences(body, b"\n"), occurrences(body, b"\r")), 2 * MAX_ROWS, "lines")
    _check_parsed_size(body)
    lines = list(filter(bytes.strip, paced(body.removeprefix(codecs.BOM_UTF8).splitlines())))
    check_limit(len(lines), MAX_ROWS, "rows")
    documents: list[Any] = []
    malformed = 0
    for start in range(0, len(lines), STEP):
        part = lines[start : start + STEP]
        try:
            if (longest := max(map(len, part))) > 2 * MAX_NESTING:
                check_structure(b"".join(part))
            documents += list(map(_decoder.decode if longest <= _BYTES_AT_ONCE else parse_json, part))
        except (ValueError, RecursionError, BadInput, TooLarge):
            documents += map(_parse_line, part)
            malformed += sum(type(document) is BadCell for document in documents[start:])
            check_limit(malformed, MAX_BAD_ROWS, "malformed lines")
    return documents


def opens_array(body: bytes) -> bool:
    """Whether the text starts as an array of objects does."""
    return re.match(rb"(\xef\xbb\xbf)?\s*\[\s*\{", body) is not None


def _parse_long(text: bytes) -> Any:
    """Parses a document in parts. Nothing is built until all of it is known to be well formed."""
    if len(text) <= _BYTES_AT_ONCE:
        return _decoder.decode(text)
    # The separators bound the number of items, each of which costs 100 bytes to split off.
    if text.startswith(b"{") and occurrences(text, b":") <= 2 * MAX_ROWS:
        return {key: _parse_long(bytes(part)) for key, part in then_rest(_member_splitter.decode, text).items()}
    then_rest(_checker.decode, text)
    decoded: list[Any] = []
    if text.startswith(b"[") and b'"' not in text and b"{" not in text and text.find(b"[", 1) < 0:
        start = 1
        while start < len(text):
            end = text.find(b",", start + _BYTES_AT_ONCE) % len(text)
            decoded += _decoder.decode(b"[%b]" % text[start:end])
            start = end + 1
    elif text.startswith(b"[") and occurrences(text, b",") <= 2 * MAX_ROWS:
        items = then_rest(_splitter.decode, text)
        check_limit(len(items), MAX_ROWS, "rows")
        for start in range(0, len(items), STEP):
            decoded += _decoder.decode(b"[%b]" % b",".join(items[start : start + STEP]))
    else:
        return _decoder.decode(text)
    return decoded


def _is_object(line: bytes) -> bool:
    return line.startswith(b"{") and type(_parse_line(line)) is dict


def _parse_line(line: bytes) -> Any:
    try:
        return parse_json(line)
    except (BadInput, TooLarge) as error:
        return BadCell(str(error))


def _parse_leniently(body: bytes) -> Any:
    """Parses with the standard library, which reads what msgspec will not, NaN above all."""
    text = then_rest(decode, body, None)
    if not text or text.isspace():
        raise BadInput('the body is empty: send JSON, such as {"value": 1}')
    try:
        if len(body) > _BYTES_AT_ONCE:
            _check_syntax(body.removeprefix(codecs.BOM_UTF8))
        document = _yielding_decoder.decode(text)
        if "\\ud" in text or "\\uD" in text:
            msgspec.json.encode(document)
    except json.JSONDecodeError as error:
        near = text[max(error.pos - 20, 0) : error.pos + 20]
        line = f"line {error.lineno}, " if "\n" in text else ""
        raise Malformed(f"malformed JSON at {line}column {error.colno}, near {near!r}: {error.msg}") from None
    except UnicodeEncodeError:
        raise BadInput("the JSON holds half of a surrogate pair (\\ud800 to \\udfff): send whole characters") from None
    except ValueError:
        raise BadInput("the JSON holds an integer of thousands of digits: send numbers that fit a float") from None
    return document


def _check_syntax(body: bytes) -> None:
    """Raises the error of a long malformed document, without building all that comes before it."""
    strict = body
    for word in (b"NaN", b"Infinity"):
        strict = then_rest(strict.replace, word, b"1" * len(word))
    try:
        then_rest(_checker.decode, strict)
    except msgspec.DecodeError as error:
        reason, _, byte = str(error).removeprefix("JSON is malformed: ").partition(" (byte ")
        before = body[: int(byte[:-1]) if byte else None].decode(errors="ignore")
        raise json.JSONDecodeError(reason, before, len(before)) from None


def _check_parsed_size(body: bytes) -> None:
    """Refuses text that would take too much memory as Python's objects, judging by its punctuation."""
    if len(body) * 100 < MAX_PARSED_BYTES:
        return
    objects, arrays, commas, colons, quotes = (occurrences(body, mark) for mark in (b"{", b"[", b",", b":", b'"'))
    # A key that many objects have is held once.
    strings, lone_keys = max(quotes // 2 - colons, 0), max(colons - 50 * objects, 0)
    if 190 * objects + 70 * arrays + 32 * commas + 57 * strings + 100 * lone_keys > MAX_PARSED_BYTES:
        raise TooLarge(f"the JSON would take over {MAX_PARSED_BYTES >> 20} MB once parsed: send it in smaller parts")


def check_structure(body: bytes) -> None:
    """Refuses deep nesting, and more than memory should hold, before any of it is built."""
    _check_parsed_size(body)
    if body.find(b"[") == body.rfind(b"[") and body.find(b"{") == body.rfind(b"{"):
        return
    if len(body) < 4096 and body.count(b"[") + body.count(b"{") <= MAX_NESTING:
        return
    if b"\\" in body:
        body = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    steps = np.frombuffer(then_rest(body.translate, _DEPTH_STEPS, _NOT_STRUCTURE), np.int8)
    outside_strings = ~np.logical_xor.accumulate(steps == 0)
    # Eight bits are enough: the depth passes the limit before it can wrap around.
    if np.cumsum(steps * outside_strings, dtype=np.int8).max(initial=0) > MAX_NESTING:
        raise TooLarge(f"the JSON is nested more than {MAX_NESTING} levels deep: flatten it")
