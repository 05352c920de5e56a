"""Where a feed or a consumer sends its rows: one estimator, or a pattern such as temp.{sensor}."""

import json
import re
from hashlib import sha256

from app.ingest import ReadOptions
from app.ingest.mapping import KIND_FIELDS, fold
from app.names import Pattern, check_name
from bayesd.client import Client, Denied, NotFound
from bayesd.client.calls.observations import is_for_many

_NAMED_BY_ROWS = "{name}"


class Target:
    def __init__(self, text: str, options: dict[str, object]) -> None:
        """`options` are the reader's, and `dedupe`."""
        options = dict(options)
        self.dedupe = options.pop("dedupe", None)
        self.text = text
        self.is_pattern = is_for_many(text)
        self.name = None if text == _NAMED_BY_ROWS else text
        """As the client takes it."""
        self.options = ReadOptions.model_validate(options | {"name": self.name if self.is_pattern else None})
        self._glob = re.sub(r"\{[^{}]+\}", "*", text)
        check_name(self._glob.replace("*", "_") if self.is_pattern else text)

    @property
    def mapping_digest(self) -> str:
        """A digest that differs where the same rows give other observations, not merely other times or ids."""
        parts = self.options.mapping.parts
        columns = {field: list(map(fold, parts.get(field, [field]))) for field in KIND_FIELDS}
        later = {option: getattr(self.options, option) for option in self.options.given & {"melt", "sheet"}}
        if columns["unit"] == ["unit"]:
            del columns["unit"]  # Journals from before this field must still match.
        return brief(columns | later, self.options.rows, self.options.name)

    def check(self, client: Client) -> None:
        """Refuses a target that could take no row, before all of them are rejected."""
        if self._has_any(client) is not False:
            return
        wanted = Pattern(self._glob)
        for template in (Pattern(template["match"]) for template in client.templates()):
            may_overlap = template.prefix.startswith(wanted.prefix) or wanted.prefix.startswith(template.prefix)
            if may_overlap if self.is_pattern else template.matches(self.text):
                return
        if self.is_pattern:
            remedy = f"bayesd create TEMPLATE KIND --match {self._glob!r}"
            raise NotFound(f"no estimator or template matches {self._glob!r}: make a template with `{remedy}`")
        raise NotFound(f"there is no estimator {self.text!r}: make it with `bayesd create NAME KIND`")

    def _has_any(self, client: Client) -> bool | None:
        """Whether an estimator matches. None if the token may observe and not read."""
        try:
            return next(client.estimators(self._glob, page_size=1), None) is not None
        except Denied as denied:
            if denied.status != 403:
                raise
            return None

    def is_empty(self, client: Client) -> bool:
        """Whether it is known to hold no rows."""
        return self._has_any(client) is not None and not any(
            summary["n"] for summary in client.estimators(self._glob, page_size=20)
        )


def brief(*things: object) -> str:
    return sha256(json.dumps(things, sort_keys=True).encode()).hexdigest()[:12]
