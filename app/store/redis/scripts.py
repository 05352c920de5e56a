"""The Lua scripts. Their flags tell Redis, before it starts one, whether to run it when out of memory."""

from hashlib import sha1
from importlib.resources import files


class Script:
    def __init__(self, flags: str, *parts: str, before_wait: "Script | None" = None) -> None:
        self.before_wait = before_wait or self
        """What to run in its place when replicas are waited for, since WAIT must follow a write."""
        texts = [(files("app.store.redis") / "lua" / f"{part}.lua").read_text(encoding="utf-8") for part in parts]
        self.source = "\n".join([f"#!lua flags={flags}" if flags else "#!lua", *texts]).encode()
        self.digest = sha1(self.source, usedforsecurity=False).hexdigest().encode()


_CHECKING = ("stamps", "split", "opening", "operations", "id_sets", "seen")
_WRITING = (*_CHECKING, "receipt", "once", "leases", "unshare", "attachments", "commit")
CHECK = Script("no-writes", *_CHECKING, "check", before_wait=Script("allow-oom", *_CHECKING, "mark", "check"))
WRITE = Script("", *_WRITING)
DELETE = Script("allow-oom", *_WRITING)
APPEND = Script("", "stamps", "split", "opening", "receipt", "once", "leases", "unshare", "id_sets", "append")
HEADS = Script("no-writes", "stamps", "split", "heads")
LOGS = Script("no-writes", "stamps", "split", "logs")
REVISIONS = Script("no-writes", "revisions")
RECORD_LAYOUT = Script("allow-oom", "record_layout")
IDS = Script("no-writes", "ids")
APPENDED_IDS = Script("no-writes", "appended_ids")
FREE_IDS = Script("allow-oom", "free_ids")
ADD_REJECTS = Script("", "receipt", "add_rejects")
