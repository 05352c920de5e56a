-- Returns the positions that were not appended to.
-- KEYS: the opening's, the ids if there are any, then the logs if the call flushes.
-- ARGV: the opening's, the new stamp, then the expected stamps, the entries and the ids, each as one string. The plan
-- has the lengths of the entries and of each name's ids. Of those and the stamps there is one where all are the same.
--
-- A key and a command for each row would be most of the cost. So entries wait behind the stamp, and one HSET writes
-- them all. Only now and then does a call flush them to the logs' own keys.
local stamp, expected, entries, ids = unpack(ARGV, 3, 6)
local call, keys, score = redis.call, KEYS, string.format('%.0f', now)
local id_key_milliseconds = string.format('%.0f', plan.id_key_milliseconds)
local IDS_KEY, LOG_KEY, flushes = 4, #KEYS - count, plan.flushes

-- False, with nothing added, if the name holds any of them or is at its limit. An ordinary commit then sorts that out.
local function add_ids(i, start, length)
  local key, members, size, width = keys[IDS_KEY + i], {}, 0, plan.id_bytes
  local total, added = call('ZCARD', key), length / width
  if total + added > plan.max_ids then return false end
  -- Once in 32 ids, and with the position so that the names of a scrape take turns.
  if (total + i) % 32 < added then free_expired_ids(key, added) end
  for at = start + 1, start + length, width do
    members[size + 1], members[size + 2], size = score, sub(ids, at, at + width - 1), size + 2
  end
  if 2 * call('ZADD', key, 'NX', unpack(members)) == size then return call('PEXPIRE', key, id_key_milliseconds) end
  -- No earlier script has run in this microsecond.
  for at = 2, size, 2 do
    if tonumber(call('ZSCORE', key, members[at])) == now then call('ZREM', key, members[at]) end
  end
  return false
end

return once(function()
  local failures, new_stamps, size, entry_start, ids_start = {}, {}, 0, 0, 0
  local entry_lengths, id_lengths, names, stamps = plan.entry_lengths, plan.id_lengths, names, stamps
  local entry_length, id_length, one_expected = entry_lengths[1], id_lengths[1], #expected == STAMP_BYTES and expected
  local sub, find = sub, string.find
  for i = 1, count do
    local held = stamps[i]
    local entry_end, ids_length = entry_start + (entry_lengths[i] or entry_length), id_lengths[i] or id_length
    local wanted = one_expected or sub(expected, (i - 1) * STAMP_BYTES + 1, i * STAMP_BYTES)
    if held and find(held, wanted, 1, true) == 1 and not (any_leases and must_wait(i))
      and (ids_length == 0 or add_ids(i, ids_start, ids_length)) then
      local waiting, entry, new = sub(held, STAMP_BYTES + 1), sub(entries, entry_start + 1, entry_end), stamp
      if flushes then call('APPEND', keys[LOG_KEY + i], waiting .. entry) else new = stamp .. waiting .. entry end
      new_stamps[size + 1], new_stamps[size + 2], size = names[i], new, size + 2
      -- In parts, since Lua unpacks fewer than 8,000 values.
      if size == 1000 then
        call('HSET', stamps_key, unpack(new_stamps))
        size = 0
      end
    else
      failures[#failures + 1] = i
    end
    entry_start, ids_start = entry_end, ids_start + ids_length
  end
  if size > 0 then call('HSET', stamps_key, unpack(new_stamps, 1, size)) end
  return failures
end)
