-- Opens every script that reads stamps. KEYS start with the stamps and the shared logs, and ARGV with the names.
--
-- A name that is a member of a shared log has no stamp of its own. docs/stores.md describes the fields of both hashes.
local stamps_key, shared_key = KEYS[1], KEYS[2]
local REVISION_BYTES, STAMP_BYTES, LOG_KEY_BYTES = 8, 17, 16
local HEADER = '<c17I4I4I4'
local call, sub = redis.call, string.sub
local shared_logs = {}

-- False if there is none.
local function shared_log(key)
  if shared_logs[key] == nil then
    local header = call('HGET', shared_key, 'header:' .. key)
    local log = header and {key = key, blocks = {}}
    if log then log.stamp, log.size, log.length, log.bytes = struct.unpack(HEADER, header) end
    shared_logs[key] = log
  end
  return shared_logs[key]
end

local function block_field(log, number) return 'block:' .. log.key .. struct.pack('<I4', number) end

local function block_of(log, number)
  log.blocks[number] = log.blocks[number] or call('HGET', shared_key, block_field(log, number))
  return log.blocks[number]
end

-- By position, the memberships of those of the names that have no stamp and share a log.
local function memberships(names, stamps)
  local fields, positions, members, size = {}, {}, {}, 0
  for i = 1, #names do
    if not stamps[i] then
      size = size + 1
      fields[size], positions[size] = 'member:' .. names[i], i
    end
  end
  for at, field in ipairs(size > 0 and call('HMGET', shared_key, unpack(fields)) or {}) do
    members[positions[at]] = field and {
      log = shared_log(sub(field, 1, LOG_KEY_BYTES)),
      place = string.byte(field, LOG_KEY_BYTES + 1),
      waiting = sub(field, LOG_KEY_BYTES + 2),
    } or nil
  end
  return members
end

-- Each name's stamp, and the memberships.
local function read_stamps(names)
  local stamps = #names > 0 and call('HMGET', stamps_key, unpack(names)) or {}
  local members = memberships(names, stamps)
  for i, member in pairs(members) do stamps[i] = member.log.stamp end
  return stamps, members
end

local pieces = {}

-- The last `bytes` of a member's entries in its shared log.
local function last_entries(member, bytes)
  local log, place, lacking = member.log, member.place, bytes
  local blocks, size, number = log.blocks, log.size, log.length
  while lacking > 0 and number > 0 do
    local block = blocks[number] or block_of(log, number)
    local width = #block / size
    pieces[number] = sub(block, (place - 1) * width + 1, place * width)
    number, lacking = number - 1, lacking - width
  end
  return sub(table.concat(pieces, '', number + 1, log.length), -bytes)
end

-- A name's stamp. For a member, that with what waits behind it, its log's key, its place, the log's size and, the first
-- time in a reply, the log's blocks. Gathering its entries from those is far quicker for the caller than for Lua.
local function for_reply(stamp, member)
  if not member then return stamp end
  local log, blocks = member.log, {}
  for number = 1, log.is_in_reply and 0 or log.length do blocks[number] = block_of(log, number) end
  log.is_in_reply = true
  return {stamp .. member.waiting, log.key, member.place, log.size, blocks}
end

local names = cmsgpack.unpack(ARGV[1])
