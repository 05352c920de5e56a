-- Returns the positions that were not appended to. Those of the shared appends follow the names'.
-- KEYS: the opening's, the ids if there are any, then the logs if the call flushes.
-- ARGV: the opening's, the new stamp, then the expected stamps, the entries and the ids, each as one string. The plan
-- has the lengths of the entries and of each name's ids. Of those and the stamps there is one where all are the same.
-- Then come the key, names, expected stamp and block of each shared append.
--
-- A key and a command for each row would be most of the cost. So entries wait behind the stamp, and one HSET writes
-- them all. Only now and then does a call flush them to the logs' own keys.
local stamp, expected, entries, ids = unpack(ARGV, 3, 6)
local find, keys, score = string.find, KEYS, string.format('%.0f', now)
local id_key_milliseconds = string.format('%.0f', plan.id_key_milliseconds)
local IDS_KEY, LOG_KEY, FIRST_SHARED, flushes = 5, #KEYS - count, 7, plan.flushes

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

local function own_stamps(of_names, found, leaving)
  if not next(leaving) then return found end
  unshare(leaving, {})
  return call('HMGET', stamps_key, unpack(of_names))
end

local function append_to_each()
  local failures, new_stamps, size, entry_start, ids_start = {}, {}, 0, 0, 0
  local entry_lengths, id_lengths, names = plan.entry_lengths, plan.id_lengths, names
  local entry_length, id_length, one_expected = entry_lengths[1], id_lengths[1], #expected == STAMP_BYTES and expected
  local sub, find, stamps = sub, find, own_stamps(names, stamps, members)
  for i = 1, count do
    local held = stamps[i]
    local entry_end, ids_length = entry_start + (entry_lengths[i] or entry_length), id_lengths[i] or id_length
    local wanted = one_expected or sub(expected, (i - 1) * STAMP_BYTES + 1, i * STAMP_BYTES)
    if held and find(held, wanted, 1, true) == 1 and not (any_leases and must_wait(names[i]))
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
end

-- False unless each of the names is at the stamp.
local function share(key, packed_names, wanted)
  local log_names, fields = cmsgpack.unpack(packed_names), {}
  for place, held in ipairs(own_stamps(log_names, read_stamps(log_names))) do
    if not held or find(held, wanted, 1, true) ~= 1 then return false end
    fields[2 * place - 1] = 'member:' .. log_names[place]
    fields[2 * place] = key .. string.char(place) .. sub(held, STAMP_BYTES + 1)
  end
  call('HSET', shared_key, 'names:' .. key, packed_names, unpack(fields))
  call('HDEL', stamps_key, unpack(log_names))
  shared_logs[key] = {key = key, stamp = wanted, size = #log_names, length = 0, bytes = 0, blocks = {}}
  return shared_logs[key]
end

local function append_block(key, packed_names, wanted, block)
  for _, name in ipairs(any_leases and cmsgpack.unpack(packed_names) or {}) do
    if must_wait(name) then return false end
  end
  local log = shared_log(key) or share(key, packed_names, wanted)
  if not log or log.stamp ~= wanted then return false end
  log.stamp, log.length, log.bytes = stamp, log.length + 1, log.bytes + #block / log.size
  local header = struct.pack(HEADER, stamp, log.size, log.length, log.bytes)
  return call('HSET', shared_key, 'header:' .. key, header, block_field(log, log.length), block)
end

return once(function()
  local failures, position = append_to_each(), count
  for at = FIRST_SHARED, #ARGV, 4 do
    position = position + 1
    if not append_block(unpack(ARGV, at, at + 3)) then failures[#failures + 1] = position end
  end
  return failures
end)
