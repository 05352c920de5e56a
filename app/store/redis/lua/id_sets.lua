-- Sets of ids. Commits add to a set for each name. Appends add to one set for the shard, since a command for each name
-- would be most of a scrape's cost. docs/stores.md describes its members.
local LARGE_ID_SET, UNPACK_LIMIT = 20000, 1000

-- Ids with a score up to this no longer count.
local cutoff = now - plan.id_milliseconds * 1000

local function as_score(number) return string.format('%.1f', number) end

local function in_chunks(span, use)
  for first = span[1], span[2], UNPACK_LIMIT do use(first, math.min(first + UNPACK_LIMIT - 1, span[2])) end
end

-- Returns how many were new. The others keep their scores if `only_new`.
local function add_scored(key, score, members, span, only_new)
  local added, scored = 0, {}
  in_chunks(span, function(first, last)
    for at = 0, last - first do scored[2 * at + 1], scored[2 * at + 2] = score, members[first + at] end
    added = added + call('ZADD', key, only_new and 'NX' or 'CH', unpack(scored, 1, 2 * (last - first + 1)))
  end)
  return added
end

-- Frees expired ids on the way: few enough to be quick, and more than arrive.
local function add_ids(key, name, score, members, span, only_new)
  local expired = math.min(call('ZCOUNT', key, '-inf', as_score(cutoff)), 2 * (span[2] - span[1]) + 1000)
  if expired > 0 then call('ZREMRANGEBYRANK', key, 0, expired - 1) end
  local added = add_scored(key, score, members, span, only_new)
  call('PEXPIRE', key, plan.id_key_milliseconds)
  if call('ZCARD', key) > LARGE_ID_SET then call('ZADD', large_ids_key, as_score(now), name) end
  return added
end

local function newest_score(key) return tonumber(call('ZRANGE', key, -1, -1, 'WITHSCORES')[2]) end

local function score_of(member) return tonumber(call('ZSCORE', appended_ids_key, member)) end

local function suffix_member(suffix, score) return '\0' .. suffix .. struct.pack('<d', score) end

-- Higher each time, even if the clock has been set back.
local function next_appended_score() return math.max(now, (newest_score(appended_ids_key) or 0) + 1) end

local function wipe_appended_ids(name)
  if call('EXISTS', appended_ids_key) == 0 then return end
  add_ids(appended_ids_key, '', as_score(next_appended_score()), {name .. '\0'}, {1, 1})
end
