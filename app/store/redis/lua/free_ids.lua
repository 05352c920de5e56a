-- Frees a large set of ids in the background once all have expired. Its own expiry would hold up Redis for seconds.
-- KEYS: the names with large sets, the ids. ARGV: the name, for how many milliseconds an id counts.
local time = redis.call('TIME')
local newest = redis.call('ZRANGE', KEYS[2], -1, -1, 'WITHSCORES')[2]
if newest and tonumber(newest) > time[1] * 1e6 + time[2] - ARGV[2] * 1000 then
  redis.call('ZADD', KEYS[1], newest, ARGV[1])
else
  redis.call('UNLINK', KEYS[2])
  redis.call('ZREM', KEYS[1], ARGV[1])
end
