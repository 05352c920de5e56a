-- Ids with a score up to this no longer count.
local cutoff = now - plan.id_milliseconds * 1000

local function as_score(number) return string.format('%.1f', number) end

-- Few enough to be quick, and more than arrive.
local function free_expired_ids(key, arriving)
  local expired = math.min(redis.call('ZCOUNT', key, '-inf', as_score(cutoff)), 2 * arriving + 1000)
  if expired > 0 then redis.call('ZREMRANGEBYRANK', key, 0, expired - 1) end
end
