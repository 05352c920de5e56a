-- A member's stamp with all its entries behind it, as if it shared nothing.
local function unshared(member) return member.log.stamp .. member.waiting .. last_entries(member, member.log.bytes) end

-- Ends the logs that these members share, since one of them is written alone. All the members of those logs get their
-- stamps and entries back, except for the names in `replaced`.
local function unshare(leaving, replaced)
  for _, member in pairs(leaving) do
    local log = member.log
    if shared_logs[log.key] == log then
      local fields, returned = {'header:' .. log.key, 'names:' .. log.key}, {}
      local staying = {}
      for _, name in ipairs(cmsgpack.unpack(call('HGET', shared_key, fields[2]))) do
        fields[#fields + 1] = 'member:' .. name
        if not replaced[name] then staying[#staying + 1] = name end
      end
      for at, other in ipairs(memberships(staying, {})) do returned[2 * at - 1], returned[2 * at] = staying[at], unshared(other) end
      for number = 1, log.length do fields[#fields + 1] = block_field(log, number) end
      if #returned > 0 then call('HSET', stamps_key, unpack(returned)) end
      call('HDEL', shared_key, unpack(fields))
      shared_logs[log.key] = false
    end
  end
end
