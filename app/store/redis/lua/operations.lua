-- What the scripts that carry out operations share.
-- KEYS: nine of the shard, the heads, the logs, the parts, then those that extras point to.
-- ARGV: the opening's, the expected revisions, the new heads if any, then the spans that extras point to.
local names_key, expiry_key, tags_key, large_ids_key = unpack(KEYS, 6, 9)
local HEAD_KEY, LOG_KEY, PARTS_KEY, EXPECTED, NEW_HEAD = 9, 9 + count, 9 + 2 * count, 2, 2 + count
local UNPACK_LIMIT = 1000

local extras = {}
for _, extra in ipairs(plan.extras) do extras[extra.index] = extra end

local function in_chunks(span, use)
  for first = span[1], span[2], UNPACK_LIMIT do use(first, math.min(first + UNPACK_LIMIT - 1, span[2])) end
end

-- A head of format 1 has no stamp. Nor may a stamp vouch for a head that a throwaway Redis has evicted.
local function is_stale(i)
  local expected = ARGV[EXPECTED + i]
  local start = expected ~= '' and stamps[i] or redis.call('GETRANGE', KEYS[HEAD_KEY + i], 0, REVISION_BYTES - 1)
  return sub(start, 1, REVISION_BYTES) ~= expected
end

-- The head, its stamp and its log, the ids seen, then the keys and values of the parts that the caller lacks.
local function stale(i, seen)
  local stored = redis.call('MGET', KEYS[HEAD_KEY + i], KEYS[LOG_KEY + i])
  local stamp = for_reply(stamps[i], members[i])
  local reply, held, key = {i, 'stale', stored[1], stamp, stored[2], seen or {}}, {}, KEYS[PARTS_KEY + i]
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
