"""MQTT topic filters whose levels have names, as in sensors/{site}/{sensor}."""

import re

from bayesd.consumers.broker import BrokerError

WHOLE_TOPIC = "topic"


class TopicPattern:
    def __init__(self, text: str) -> None:
        levels = text.split("/")
        self._named = {level[1:-1]: place for place, level in enumerate(levels) if re.fullmatch(r"\{[^{}]+\}", level)}
        wild = ["+" if place in self._named.values() else level for place, level in enumerate(levels)]
        plain = [level for level in (wild[:-1] if wild[-1] == "#" else wild) if level != "+"]
        if not text or not text.isprintable() or any(re.search("[{}+#]", level) for level in plain):
            raise BrokerError(
                f"{text!r} is not a topic filter: each + or {{name}} is a whole level, names differ, and # comes last"
            )
        self.filter = "/".join(wild)
        # A shared subscription's first two levels are no part of its messages' topics.
        self._skipped = 2 if levels[0] == "$share" else 0
        self.matched = "/".join(wild[self._skipped :])
        self.names = (*self._named, WHOLE_TOPIC)

    def levels_of(self, topic: str) -> dict[str, str]:
        """The named levels of a topic that matches."""
        levels = topic.split("/")
        return {WHOLE_TOPIC: topic} | {name: levels[place - self._skipped] for name, place in self._named.items()}
