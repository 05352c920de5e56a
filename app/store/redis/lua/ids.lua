-- KEYS: the ids, the staged scores. ARGV: for how many milliseconds one counts, by the clock that stamped it.
local time = redis.call('TIME')
local after = string.format('(%.0f', time[1] * 1e6 + time[2] - ARGV[1] * 1000)
local hidden, spans = redis.call('ZRANGE', KEYS[2], after, '+inf', 'BYSCORE', 'WITHSCORES'), {}
for at = 2, #hidden + 2, 2 do
  local before = hidden[at] and '(' .. hidden[at] or '+inf'
  spans[#spans + 1], after = redis.call('ZRANGE', KEYS[1], after, before, 'BYSCORE'), before
end
return spans
