"""Streams whose truth is known."""

from datetime import datetime

import numpy as np

from estimators import Estimator

START, MINUTE, HOUR, DAY, WEEK = 1_704_067_200, 60, 3600, 86_400, 604_800


def every(interval, count):
    return START + interval * np.arange(float(count))


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def cycle(times, period=DAY):
    return 50 + 20 * np.sin(2 * np.pi * (times - START) / period)


def fed(times, values, **params):
    return Estimator("time_series", params=params).update_many(values, time=times)


def scored(times, values, **params):
    """The estimator, and its scores as columns."""
    series = Estimator("time_series", params=params)
    scores = series.score_and_update(values, time=times)
    return series, columns(scores, "tail", "lower", "upper", "incident")


def columns(rows, *keys):
    return {key: np.array([row[key] for row in rows], float) for key in keys}


def ahead(series, horizon, step, **more):
    return columns(series.forecast(horizon, step, **more), "value", "lower", "upper")


def outside(values, bands):
    return (values < bands["lower"]) | (values > bands["upper"])


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def incidents(series, since=0):
    """With times in seconds."""
    found = series.summary()["incidents"]
    found = [each | {"start": seconds(each["start"]), "end": each["end"] and seconds(each["end"])} for each in found]
    return [each for each in found if each["start"] >= since]
