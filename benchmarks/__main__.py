"""`scripts/benchmark [SUITE…]` prints Markdown tables. It needs Linux, two cores, wrk and an otherwise idle machine."""

import os
import sys
from importlib import import_module

from benchmarks.load import LOAD_CORE

SUITES = {
    "headline": ("headline", "run"),
    "alerts": ("alerts", "run"),
    "calls": ("calls", "run"),
    "clients": ("clients", "run"),
    "dashboard": ("dashboard", "run"),
    "decisions": ("decisions", "run"),
    "fairness": ("fairness", "run"),
    "groups": ("groups", "run"),
    "kinds": ("kinds", "run"),
    "pipelines": ("pipelines", "run"),
    "protocols": ("protocols", "run"),
    "release": ("release", "run"),
    "scale": ("scale", "run"),
    "scrape": ("scrape", "run"),
    "series": ("series", "run"),
    "soak": ("scale", "run_soak"),
    "units": ("release", "run_units"),
    "windows": ("windows", "run"),
}

chosen = list(SUITES) if sys.argv[1:] == ["all"] else sys.argv[1:] or ["headline"]
if not SUITES.keys() >= set(chosen):
    sys.exit(f"Suites: {', '.join(SUITES)}, or all.")
os.sched_setaffinity(0, {LOAD_CORE})
for suite in chosen:
    module, function = SUITES[suite]
    getattr(import_module(f"benchmarks.{module}"), function)()
