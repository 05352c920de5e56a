-- A page of the shard's ids with their scores, and the score that it ends at. KEYS: the ids.
-- ARGV: for how many milliseconds one counts, and the score that the page before ended at.
local time = redis.call('TIME')
local after = string.format('(%.0f', math.max(time[1] * 1e6 + time[2] - ARGV[1] * 1000, tonumber(ARGV[2])))
local last = redis.call('ZRANGE', KEYS[1], after, '+inf', 'BYSCORE', 'LIMIT', 2000, 1, 'WITHSCORES')[2] or '+inf'
return {redis.call('ZRANGE', KEYS[1], after, last, 'BYSCORE', 'WITHSCORES'), last}
