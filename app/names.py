"""What estimators may be called, and the patterns that match names."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase, translate
from typing import Annotated

from pydantic import AfterValidator

from app.errors import BadInput

MAX_NAME_LENGTH = 200
_FORBIDDEN = r"\x00-\x1f\x7f-\x9f/\\*?,{}"
_NAME = re.compile(rf"[^{_FORBIDDEN}\ud800-\udfff]{{1,{MAX_NAME_LENGTH}}}")
_NOT_ALLOWED = re.compile(rf"[{_FORBIDDEN}\ud800-\udfff]")
_ALLOWED_ASCII = bytes(code for code in range(128) if _NAME.match(chr(code)))
_TO_ESCAPE = re.compile(rf"[{_FORBIDDEN}~]")


def check_name(name: str) -> str:
    if not _NAME.fullmatch(name) or name in (".", ".."):
        raise BadInput(
            f"{name[:60]!r} is not a valid name: use 1 to {MAX_NAME_LENGTH} characters, without control characters "
            "or / \\ * ? , { }, and not . or .."
        )
    return name


def are_names(names: list[str]) -> bool:
    """Whether all are valid, at a fraction of the cost of checking each."""
    lengths = set(map(len, names))
    if not lengths or max(lengths) > MAX_NAME_LENGTH or (min(lengths) <= 2 and {"", ".", ".."}.intersection(names)):
        return False
    text = "".join(names)
    return not (text.encode().translate(None, _ALLOWED_ASCII) if text.isascii() else _NOT_ALLOWED.search(text))


def escape(text: str) -> str:
    """Make any text fit inside a name, such that different texts stay different."""
    return _TO_ESCAPE.sub(lambda found: f"~{ord(found[0]):02X}", text)


class Pattern:
    """A glob over names: `*` matches any run of characters, `?` any one, and everything else itself."""

    def __init__(self, text: str) -> None:
        if not _NAME.fullmatch(re.sub(r"[*?]", "_", text)):
            raise BadInput(f"{text[:60]!r} is not a valid pattern: write a name, with * or ? for the parts that vary")
        self.text = text
        self.prefix = re.split(r"[*?]", text)[0]
        self.literal_length = len(re.sub(r"[*?]", "", text))
        self.regex = translate(text.replace("[", "[[]"))
        self.matches = re.compile(self.regex).match

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pattern) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def covers(self, other: str) -> bool:
        """Whether every name that the pattern `other` matches is sure to match this one."""
        # Read as a name, the other's `*` must fall to a `*` here, and its `?` to either wildcard.
        return fnmatchcase(other, self.text.replace("[", "[[]").replace("?", "[!*]"))

    def overlaps(self, other: str) -> bool:
        """Whether some name matches both this and the pattern `other`."""
        if "*" in self.text and "*" in other:
            # Each one's `*` takes whatever the other needs between its ends.
            mine, theirs = self.text.split("*"), other.split("*")
            ends = [*zip(mine[0], theirs[0], strict=False), *zip(mine[-1][::-1], theirs[-1][::-1], strict=False)]
            return all(one == another or "?" in (one, another) for one, another in ends)
        fixed, free = (other, self.text) if "*" in self.text else (self.text, other)
        return fnmatchcase(fixed, re.sub(r"[^*?]", lambda found: f"[?{found[0]}]".replace("[?]]", "[]?]"), free))


def _validator(check: Callable[[str], object]) -> AfterValidator:
    def validate(text: str) -> str:
        try:
            check(text)
        except BadInput as bad:
            raise ValueError(str(bad)) from None
        return text

    return AfterValidator(validate)


NameText = Annotated[str, _validator(check_name)]
"""A name, as a field of a schema."""
PatternText = Annotated[str, _validator(Pattern)]
"""A pattern, as a field of a schema."""
