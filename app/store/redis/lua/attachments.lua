local function call_on_span(command, key, span)
  if span then in_chunks(span, function(first, last) redis.call(command, key, unpack(ARGV, first, last)) end) end
end

local function has_room_for_ids(extra)
  local held = extra.wipe and 0 or redis.call('ZCOUNT', KEYS[extra.ids_key], '(' .. as_score(cutoff), '+inf')
  return held + extra.ids[2] - extra.ids[1] < plan.max_ids
end

local function stage_ids(i, extra)
  local key = KEYS[extra.ids_key + 1]
  local score = redis.call('ZSCORE', key, extra.staging)
  if not score then
    redis.call('ZREMRANGEBYSCORE', key, '-inf', as_score(cutoff))
    score = as_score(math.max(now + 0.5, (newest_score(key) or 0) + 1))
    redis.call('ZADD', key, score, extra.staging)
  end
  redis.call('PEXPIRE', key, plan.id_key_milliseconds)
  add_ids(KEYS[extra.ids_key], names[i], score, ARGV, extra.ids)
end

-- Another writer that has since added one of them has changed its score.
local function are_all_staged(extra)
  local score = redis.call('ZSCORE', KEYS[extra.ids_key + 1], extra.staging)
  return score and redis.call('ZCOUNT', KEYS[extra.ids_key], score, score) == extra.staged
end

local function attach(i, extra)
  local parts_key, name = KEYS[PARTS_KEY + i], names[i]
  local long_key, short_key = KEYS[extra.points_key], KEYS[extra.points_key + 1]
  if extra.wipe then
    redis.call('UNLINK', parts_key, long_key, short_key, KEYS[extra.ids_key], KEYS[extra.ids_key + 1])
    wipe_appended_ids(name)
  end
  call_on_span('HDEL', parts_key, extra.dropped_parts)
  call_on_span('HDEL', long_key, extra.dropped_points)
  call_on_span('HDEL', short_key, extra.dropped_points)
  call_on_span('HSET', parts_key, extra.parts)
  call_on_span('HSET', long_key, extra.long_points)
  call_on_span('HSET', short_key, extra.short_points)
  call_on_span('ZREM', tags_key, extra.dropped_tags)
  if extra.tags then add_scored(tags_key, '0', ARGV, extra.tags) end
  if extra.ids then add_ids(KEYS[extra.ids_key], name, as_score(now), ARGV, extra.ids) end
  if extra.staging then redis.call('ZREM', KEYS[extra.ids_key + 1], extra.staging) end
  if extra.expires_at == 0 then
    redis.call('ZREM', expiry_key, name)
  elseif extra.expires_at then
    redis.call('ZADD', expiry_key, extra.expires_at, name)
  end
end
