-- What the scripts that carry out operations share.
-- KEYS: ten of the shard, the heads, the logs, the parts, then those that extras point to.
-- ARGV: the opening's, the expected revisions, the new heads if any, then the spans that extras point to.
local names_key, expiry_key, tags_key = unpack(KEYS, 8, 10)
local KEYS, ARGV = KEYS, ARGV
local HEAD_KEY, LOG_KEY, PARTS_KEY, EXPECTED, NEW_HEAD = 10, 10 + count, 10 + 2 * count, 2, 2 + count

local extras = {}
for _, extra in ipairs(plan.extras) do extras[extra.index] = extra end

-- A head of format 1 has no stamp. Nor may a stamp vouch for a head that a throwaway Redis has evicted.
local function unstamped_heads()
  local keys, positions, heads, size = {}, {}, {}, 0
  for i = 1, count do
    if ARGV[EXPECTED + i] == '' or not stamps[i] then
      size = size + 1
      keys[size], positions[size] = KEYS[HEAD_KEY + i], i
    end
  end
  for at, head in ipairs(size > 0 and call('MGET', unpack(keys)) or {}) do heads[positions[at]] = head or '' end
  return heads
end

local unstamped = unstamped_heads()

local function is_stale(i) return sub(unstamped[i] or stamps[i], 1, REVISION_BYTES) ~= ARGV[EXPECTED + i] end

-- The head, its stamp and its log, the ids seen, then the keys and values of the parts that the caller lacks.
local function stale(i, seen)
  local head, log = unstamped[i] or call('GET', KEYS[HEAD_KEY + i]), call('GET', KEYS[LOG_KEY + i])
  local reply, held, key = {i, 'stale', head, for_reply(stamps[i], members[i]), log, seen or {}}, {}, KEYS[PARTS_KEY + i]
  local span = extras[i] and extras[i].held_parts
  if span then
    local lengths, joined, at = ARGV[span[1]], ARGV[span[2]], 1
    for offset = 1, #lengths, 4 do
      local length = struct.unpack('<I4', lengths, offset)
      held[sub(joined, at, at + length - 1)] = true
      at = at + length
    end
  end
  for _, part in ipairs(redis.call('HKEYS', key)) do
    if not held[part] then
      reply[#reply + 1] = part
      reply[#reply + 1] = redis.call('HGET', key, part)
    end
  end
  return reply
end
