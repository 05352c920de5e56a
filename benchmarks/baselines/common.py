"""What the two Redis baselines share."""

import math
import os

from fastapi import FastAPI
from pydantic import BaseModel, FiniteFloat
from redis.asyncio import Redis
from scipy import special

redis = Redis.from_url(os.environ["BAYESD_STORE"])


class Observations(BaseModel):
    value: FiniteFloat | None = None
    values: list[FiniteFloat] | None = None


class Counted(BaseModel):
    n: int


class Interval(BaseModel):
    value: float
    lower: float
    upper: float


class Summary(BaseModel):
    n: int
    mean: Interval
    variance: Interval
    predictive: Interval


def summarise(n: float, mean: float, variance: float) -> Summary:
    spread = special.stdtrit(n - 1, 0.975) * math.sqrt(variance)
    near, far = spread / math.sqrt(n), spread * math.sqrt(1 + 1 / n)
    low, high = variance * (n - 1) / special.chdtri(n - 1, (0.025, 0.975))
    return Summary(
        n=int(n),
        mean=Interval(value=mean, lower=mean - near, upper=mean + near),
        variance=Interval(value=variance, lower=low, upper=high),
        predictive=Interval(value=mean, lower=mean - far, upper=mean + far),
    )


class Question(BaseModel):
    value: FiniteFloat


class Prediction(Interval):
    density: float
    tail: float


def predict(n: float, mean: float, variance: float, value: float) -> Prediction:
    freedom, scale = n - 1, math.sqrt(variance * (1 + 1 / n))
    far, z = special.stdtrit(freedom, 0.975) * scale, (value - mean) / scale
    peak = math.exp(math.lgamma(n / 2) - math.lgamma(freedom / 2)) / math.sqrt(freedom * math.pi) / scale
    density, tail = peak * (1 + z * z / freedom) ** (-n / 2), 2 * special.stdtr(freedom, -abs(z))
    return Prediction(value=mean, lower=mean - far, upper=mean + far, density=density, tail=tail)


def with_health_check(application: FastAPI) -> None:
    """Call last, so that the measured routes are matched first."""

    @application.get("/healthz")
    async def is_alive() -> bool:
        return True
