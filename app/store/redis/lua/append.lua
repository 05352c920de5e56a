-- Returns the positions that were not appended to.
-- KEYS: the four of the shard, the logs, then the ids if there are any.
-- ARGV: the plan, the names, the entries, the expected stamps in one string, the new stamp, then each name's ids in one.
local LOG_KEY, IDS_KEY, ENTRY = 4, 4 + count, NAME + count
local expected, stamp, IDS = ARGV[ENTRY + count + 1], ARGV[ENTRY + count + 2], ENTRY + count + 2
local call, keys, argv, score = redis.call, KEYS, ARGV, string.format('%.0f', now)

-- False, with nothing added, if the name holds any of them. An ordinary commit then works out what that means.
local function add_ids(key, ids)
  local width, added = plan.id_bytes, 0
  while added < #ids and call('ZADD', key, 'NX', score, sub(ids, added + 1, added + width)) == 1 do
    added = added + width
  end
  if added == #ids then return added == 0 or call('PEXPIRE', key, plan.id_key_milliseconds) end
  for at = 1, added, width do call('ZREM', key, sub(ids, at, at + width - 1)) end
  return false
end

return once(function()
  local failures, new_stamps, size, has_ids = {}, {}, 0, plan.id_bytes > 0
  local are_all_there, joined = pcall(table.concat, stamps)
  local are_all_current = are_all_there and joined == expected and not any_leases
  for i = 1, count do
    local is_current = are_all_current
      or (stamps[i] == sub(expected, (i - 1) * STAMP_BYTES + 1, i * STAMP_BYTES) and not (any_leases and must_wait(i)))
    if is_current and (not has_ids or add_ids(keys[IDS_KEY + i], argv[IDS + i])) then
      call('APPEND', keys[LOG_KEY + i], argv[ENTRY + i])
      new_stamps[size + 1], new_stamps[size + 2], size = argv[NAME + i], stamp, size + 2
    else
      failures[#failures + 1] = i
    end
  end
  if size > 0 then call('HSET', stamps_key, unpack(new_stamps)) end
  return failures
end)
