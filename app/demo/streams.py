"""The simulated sources. Each draws rows, as columns, for times in seconds since the demo began."""

from collections.abc import Callable
from dataclasses import dataclass
from time import time
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator

from estimators.numeric import Array

_DAY = 86400
Draw: TypeAlias = Callable[[Generator, Array], dict[str, Any]]


@dataclass(frozen=True)
class Stream:
    name: str
    definition: dict[str, Any]
    draw: Draw
    per_second: float
    """Live rows, on average."""
    past_rows: int = 0
    past_seconds: float = 0.0
    """Over which the past rows are spread. With none, they are spread as the live ones are."""
    is_regular: bool = False
    """Whether rows come at fixed intervals, as a gauge's do, rather than at random."""


def _arm(name: str, conversion: float) -> Stream:
    definition = {"kind": "bernoulli", "prior": {"alpha": 4, "beta": 28}, "tags": {"experiment": "checkout"}}
    return Stream(name, definition, lambda rng, t: {"values": rng.random(len(t)) < conversion}, 12, 240)


def _branch(town: str, region: str, conversion: float, visits: int) -> Stream:
    definition = {"kind": "bernoulli", "tags": {"region": region}}
    return Stream(
        f"sales.{town}", definition, lambda rng, t: {"values": rng.random(len(t)) < conversion}, visits / 3600, visits
    )


def _orders(rng: Generator, t: Array) -> dict[str, Any]:
    """Busy afternoons, quiet weekends, and an outage a day before the demo began."""
    days = (time() + t - t.max()) / _DAY
    days -= 3 / 24  # A day of trade runs from one quietest hour to the next.
    is_weekend = (days + 3) % 7 >= 5  # 1970 began on a Thursday.
    usual = 50 + np.where(is_weekend, 110, 140) * np.sin(np.pi * days) ** 2
    return {"values": np.where(abs(t + _DAY) < 450, 3, rng.normal(usual, 5).round())}


def _boiler(rng: Generator, t: Array) -> dict[str, Any]:
    """Overheats 10 seconds after the demo begins, and again every three minutes."""
    into = (t - 10) % 180
    fault = np.where((t >= 10) & (into < 45), 3 + into / 6 + rng.normal(0, 1.5, len(t)), 0)
    return {"values": (rng.normal(71, 0.3, len(t)) + fault).round(2)}


def _disk(rng: Generator, t: Array) -> dict[str, Any]:
    return {"values": np.minimum(rng.normal(91 + 7 * t / _DAY, 0.15), 100).round(2)}


def _temperature(rng: Generator, t: Array) -> dict[str, Any]:
    drift = 1.3 * np.sin(t / 170 + 0.5) + 0.5 * np.sin(t / 61)
    return {"values": rng.normal(21.5 + drift, 0.55).round(2)}


def _wind(rng: Generator, t: Array) -> dict[str, Any]:
    return {"values": np.degrees(rng.vonmises(-2.0 + 0.5 * np.sin(t / 110), 3.5)).round() % 360}


def _eruptions(rng: Generator, t: Array) -> dict[str, Any]:
    """Minutes of an eruption and of the wait for the next, which are both short or both long."""
    is_long = rng.random(len(t)) < 0.64
    length = rng.normal(np.where(is_long, 4.3, 2.0), np.where(is_long, 0.42, 0.28))
    wait = rng.normal(np.where(is_long, 57.0, 43.0) + 5.5 * length, 5.5)
    return {"values": np.column_stack([length, wait]).round(2)}


def _statuses(rng: Generator, t: Array) -> dict[str, Any]:
    shares = {"200": 0.62, "304": 0.2, "404": 0.1, "429": 0.05, "500": 0.03}
    return {"values": rng.choice(list(shares), len(t), p=list(shares.values()))}


def _power(rng: Generator, t: Array) -> dict[str, Any]:
    """Heating on cold days and cooling on hot ones."""
    outside = rng.uniform(-5, 35, len(t)).round(1)
    return {"values": rng.normal(40 + 0.11 * (outside - 17) ** 2, 6).round(1), "x": outside[:, None]}


def _bearings(rng: Generator, t: Array) -> dict[str, Any]:
    states = rng.choice(3, len(t), p=[0.6, 0.25, 0.15])
    centres, spreads = np.array([[1.4, 61], [3.6, 67], [1.9, 84]]), np.array([[0.4, 4], [0.8, 5], [0.5, 6]])
    return {"values": np.array(["sound", "worn", "hot"])[states], "x": rng.normal(centres[states], spreads[states])}


def _pressure(rng: Generator, t: Array) -> dict[str, Any]:
    """Ends with a spike, and then says no more."""
    return {"values": (rng.normal(4.2, 0.08, len(t)) + 0.6 * (t == t.max())).round(3)}


def fails_under(rng: Generator, load: float) -> bool:
    return bool(rng.random() < 1 / (1 + np.exp((740 - load) / 60)))


LOAD_TEST = "api.breaking_point"
LOAD_TEST_DEFINITION = {
    "kind": "robbins_monro",
    "params": {"start": 300, "target": 0.5, "gain": 300, "min": 0, "average": True},
    "tags": {"service": "api"},
}
ARMS = {"checkout.control": 0.10, "checkout.free_shipping": 0.118, "checkout.one_click": 0.135}
_API, _PLANT = {"service": "api"}, {"site": "plant"}

_BRANCHES = [
    ("bath", "south", 0.05, 1500),
    ("bristol", "south", 0.09, 2400),
    ("exeter", "south", 0.07, 300),
    ("hull", "north", 0.08, 14),
    ("leeds", "north", 0.12, 1800),
    ("york", "north", 0.06, 700),
]
_DISK = {"kind": "time_series", "params": {"seasons": []}, "tags": {"unit": "%"}}
TEMPLATES = {"disks": {"match": "disk.*", **_DISK}}
RULES = {
    "filling": {"match": "disk.*", "when": {"above": 95, "within": _DAY}},
    "outages": {"match": "shop.*", "when": {"incident": True}},
    "quiet": {"match": "pump.*", "when": {"silent_for": 45}},
}
UNREADABLE_LINE = 'door,site=plant state="open"'
"""In Influx's line protocol, which takes only numbers: a series that is left out."""

STREAMS = [
    Stream("shop.orders", {"kind": "time_series"}, _orders, 1 / 900, 22 * 96, is_regular=True),
    Stream("boiler.temperature", {"kind": "time_series", "tags": _PLANT}, _boiler, 1, 600, is_regular=True),
    Stream("disk.backups", _DISK, _disk, 1 / 600, 500, is_regular=True),
    *(_branch(*branch) for branch in _BRANCHES),
    *(_arm(name, conversion) for name, conversion in ARMS.items()),
    Stream(
        "greenhouse.temperature",
        {
            "kind": "gaussian",
            "prior": {"mean": 21, "strength": 0.5, "shape": 2, "rate": 0.8},
            "half_life": {"seconds": 20},
            "tags": {"site": "farm", "unit": "°C"},
        },
        _temperature,
        1.5,
        1350,
    ),
    Stream(
        "harbour.wind",
        {"kind": "von_mises", "params": {"period": 360}, "half_life": {"seconds": 30}, "tags": {"site": "harbour"}},
        _wind,
        2,
        1200,
    ),
    Stream("geyser.eruptions", {"kind": "gaussian_mixture", "params": {"components": 2}}, _eruptions, 1, 200),
    Stream("api.status", {"kind": "categorical", "tags": _API}, _statuses, 5, 150),
    Stream(
        "api.latency",
        {"kind": "quantiles", "params": {"probabilities": [0.5, 0.9, 0.99]}, "tags": {**_API, "unit": "ms"}},
        lambda rng, t: {"values": rng.lognormal(4.0, 0.45, len(t)).round(1)},
        8,
        900,
    ),
    Stream(
        "api.errors",
        {"kind": "poisson", "prior": {"shape": 3, "rate": 0.6}, "tags": _API},
        lambda rng, t: {"values": rng.poisson(3.4, len(t))},
        1,
        20,
    ),
    Stream(
        "building.power",
        {"kind": "linear_regression", "params": {"features": ["outside °C"], "degree": 2}, "tags": _PLANT},
        _power,
        0.7,
        14,
    ),
    Stream(
        "motor.condition",
        {
            "kind": "gaussian_classifier",
            "params": {"features": ["vibration", "temperature"], "covariance": "full"},
            "tags": _PLANT,
        },
        _bearings,
        1,
        80,
    ),
    Stream("pump.pressure", {"kind": "gaussian", "tags": {**_PLANT, "unit": "bar"}}, _pressure, 0, 200, 3600),
]
