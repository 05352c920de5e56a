"""FastAPI, with Welford's update in a Lua script. A batch is reduced by NumPy first, which beats looping in Lua."""

import numpy as np
from fastapi import FastAPI, Request

from benchmarks.baselines import common
from benchmarks.baselines.common import Counted, Observations, Summary, redis, summarise, with_health_check

application = FastAPI()
pool = redis.register_script("""
    local held = redis.call('HMGET', KEYS[1], 'n', 'mean', 'scatter')
    local n, mean, scatter = tonumber(held[1]) or 0, tonumber(held[2]) or 0, tonumber(held[3]) or 0
    local count, gap = tonumber(ARGV[1]), ARGV[2] - mean
    local total = n + count
    mean, scatter = mean + gap * count / total, scatter + ARGV[3] + gap * gap * n * count / total
    redis.call('HSET', KEYS[1], 'n', total, 'mean', string.format('%.17g', mean),
      'scatter', string.format('%.17g', scatter))
    return total
""")
scrape = redis.register_script("""
    local counted = 0
    for _, row in ipairs(cjson.decode(ARGV[1])) do
      local key, n, mean, scatter, newest = 'scrape:' .. row.name, 0, 0, 0, 0
      local held = redis.call('GET', key)
      if held then n, mean, scatter, newest = struct.unpack('dddd', held) end
      if row.time > newest then
        local gap = row.value - mean
        n, mean, counted = n + 1, mean + gap / (n + 1), counted + 1
        redis.call('SET', key, struct.pack('dddd', n, mean, scatter + gap * (row.value - mean), row.time))
      end
    end
    return counted
""")


@application.post("/v1/estimators/{name}/observations")
async def observe(name: str, body: Observations) -> Counted:
    if body.values is None:
        return Counted(n=await pool([f"lua:{name}"], [1, body.value, 0]))
    values = np.array(body.values)
    mean = values.mean()
    return Counted(n=await pool([f"lua:{name}"], [len(values), float(mean), float(((values - mean) ** 2).sum())]))


@application.post("/v1/observations")
async def observe_many(request: Request) -> dict[str, int]:
    """The body goes to Redis unread, which is quicker than checking it in Python."""
    return {"accepted": await scrape([], [await request.body()])}


@application.get("/v1/estimators/{name}")
async def read(name: str) -> Summary:
    n, mean, scatter = map(float, await redis.hmget(f"lua:{name}", ["n", "mean", "scatter"]))
    return summarise(n, mean, scatter / (n - 1))


@application.post("/v1/estimators/{name}/predict")
async def predict(name: str, body: common.Question) -> common.Prediction:
    n, mean, scatter = map(float, await redis.hmget(f"lua:{name}", ["n", "mean", "scatter"]))
    return common.predict(n, mean, scatter / (n - 1), body.value)


with_health_check(application)
