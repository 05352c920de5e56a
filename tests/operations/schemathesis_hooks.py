"""Steers generated requests to estimators that exist, keeps those alive, and notes which of them answered."""

import json
import os
import random
from pathlib import Path

import schemathesis

NAMES = json.loads(os.environ["EXISTING_NAMES"])
_random = random.Random(0)
schemathesis.serializer.alias("application/x-ndjson", "text/plain")
schemathesis.serializer.alias("application/x-protobuf", "application/octet-stream")


@schemathesis.hook
def before_call(context, case, kwargs):
    name, path, method = _random.choice(NAMES), case.operation.path, case.method.upper()
    query, body = (part if isinstance(part, dict) else {} for part in (case.query, case.body))
    if method == "DELETE" or path.endswith("/reset") or "expire_after" in body:
        # Schemathesis learns names from replies.
        if str((case.path_parameters or {}).get("name")).removeprefix("other.") in NAMES:
            case.path_parameters = {"name": "signup"}
        if isinstance(query.get("match"), str):
            case.query = query | {"match": "sig" + query["match"]}
    elif _random.random() < 0.2:
        return
    elif path.startswith("/v1/estimators/{name}") and method != "PUT":
        case.path_parameters = {"name": name}
    elif path == "/v1/compare":
        case.query = {key: query[key] for key in query.keys() - {"match", "tag"}} | {"names": f"{name},other.{name}"}
    elif path == "/v1/choose" and body:
        case.body = body | {"names": [name, f"other.{name}"], "match": None}


@schemathesis.hook
def after_call(context, case, response):
    name = (case.path_parameters or {}).get("name")
    with Path("answers.jsonl").open("a") as answers:
        print(json.dumps([case.operation.label, str(name), response.status_code]), file=answers)
