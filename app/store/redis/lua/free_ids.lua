-- Frees a large set of ids in the background once all have expired. Its own expiry would hold up Redis for seconds.
-- Until then, frees some of those that have.
-- KEYS: the names with large sets, the ids. ARGV: the name, for how many milliseconds an id counts, how many are some.
local time = redis.call('TIME')
local cutoff = time[1] * 1e6 + time[2] - ARGV[2] * 1000
local newest = redis.call('ZRANGE', KEYS[2], -1, -1, 'WITHSCORES')[2]
if newest and tonumber(newest) > cutoff then
  local expired = math.min(redis.call('ZCOUNT', KEYS[2], '-inf', string.format('%.1f', cutoff)), ARGV[3])
  if expired > 0 then redis.call('ZREMRANGEBYRANK', KEYS[2], 0, expired - 1) end
  redis.call('ZADD', KEYS[1], newest, ARGV[1])
else
  redis.call('UNLINK', KEYS[2])
  redis.call('ZREM', KEYS[1], ARGV[1])
end
