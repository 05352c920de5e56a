-- Returns the positions that were not appended to. Those of the shared appends follow the names'.
-- KEYS: the opening's, the sets of the names that have committed ids, then the logs if the call flushes.
-- ARGV: the opening's, the new stamp, then the expected stamps, the entries and the members for the shard's set of ids,
-- each as one string, then the ids' suffix. The plan has the lengths of the entries and of the members. Of the former and
-- the stamps there is one where all are the same. Then come the key, names, expected stamp and block of each shared append.
--
-- A key and a command for each row would be most of the cost. So entries wait behind the stamp, and one HSET writes
-- them all. Only now and then does a call flush them to the logs' own keys.
local stamp, expected, entries, ids, id_suffix = unpack(ARGV, 3, 7)
local find, keys = string.find, KEYS
local IDS_KEY, LOG_KEY, FIRST_SHARED, flushes = 7, #KEYS - count, 8, plan.flushes
local id_members, refused, id_score = {}, {}, ids ~= '' and next_appended_score()

local function name_and_id(member) return string.match(member, '^(%Z*)%z(.*)$') end

-- Adds all the ids at once, since they are nearly always new, and refuses the names that held any. One that has expired
-- or is hidden counts as held here. An ordinary commit then sorts that out.
local function claim_ids()
  local start, sub = 0, sub
  for i, length in ipairs(plan.id_lengths) do id_members[i], start = sub(ids, start + 1, start + length), start + length end
  local any_held = add_ids(appended_ids_key, '', as_score(id_score), id_members, {1, #id_members}, true) < #id_members
  for _, member in ipairs(any_held and id_members or {}) do
    if score_of(member) ~= id_score then refused[name_and_id(member)] = true end
  end
  for at, i in ipairs(plan.ids_to_check) do
    local name, id = name_and_id(id_members[i])
    if call('ZSCORE', keys[IDS_KEY + at], id) then refused[name] = true end
  end
  if id_suffix ~= '' then call('ZADD', appended_ids_key, as_score(id_score), suffix_member(id_suffix, id_score)) end
end

local function give_back_ids_of_the_refused()
  for _, member in ipairs(next(refused) and id_members or {}) do
    if refused[name_and_id(member)] and score_of(member) == id_score then call('ZREM', appended_ids_key, member) end
  end
end

local function own_stamps(of_names, found, leaving)
  if not next(leaving) then return found end
  unshare(leaving, {})
  return call('HMGET', stamps_key, unpack(of_names))
end

local function append_to_each()
  local failures, new_stamps, size, entry_start = {}, {}, 0, 0
  local entry_lengths, names = plan.entry_lengths, names
  local entry_length, one_expected = entry_lengths[1], #expected == STAMP_BYTES and expected
  local sub, find, stamps = sub, find, own_stamps(names, stamps, members)
  for i = 1, count do
    local name, held, entry_end = names[i], stamps[i], entry_start + (entry_lengths[i] or entry_length)
    local wanted = one_expected or sub(expected, (i - 1) * STAMP_BYTES + 1, i * STAMP_BYTES)
    if held and find(held, wanted, 1, true) == 1 and not (refused[name] or any_leases and must_wait(name)) then
      local waiting, entry, new = sub(held, STAMP_BYTES + 1), sub(entries, entry_start + 1, entry_end), stamp
      if flushes and waiting ~= '' then call('APPEND', keys[LOG_KEY + i], waiting .. entry) else new = stamp .. waiting .. entry end
      new_stamps[size + 1], new_stamps[size + 2], size = name, new, size + 2
      -- In parts, since Lua unpacks fewer than 8,000 values.
      if size == 1000 then
        call('HSET', stamps_key, unpack(new_stamps))
        size = 0
      end
    else
      failures[#failures + 1], refused[name] = i, true
    end
    entry_start = entry_end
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
  for _, name in ipairs((any_leases or next(refused)) and cmsgpack.unpack(packed_names) or {}) do
    if refused[name] or any_leases and must_wait(name) then return false end
  end
  local log = shared_log(key) or share(key, packed_names, wanted)
  if not log or log.stamp ~= wanted then return false end
  log.stamp, log.length, log.bytes = stamp, log.length + 1, log.bytes + #block / log.size
  local header = struct.pack(HEADER, stamp, log.size, log.length, log.bytes)
  return call('HSET', shared_key, 'header:' .. key, header, block_field(log, log.length), block)
end

local function append()
  if id_score then claim_ids() end
  local failures, position = append_to_each(), count
  for at = FIRST_SHARED, #ARGV, 4 do
    position = position + 1
    if not append_block(unpack(ARGV, at, at + 3)) then
      failures[#failures + 1] = position
      for _, name in ipairs(cmsgpack.unpack(ARGV[at + 1])) do refused[name] = true end
    end
  end
  give_back_ids_of_the_refused()
  return failures
end

return once(function() return split(members, blocks_to_unshare) or append() end)
