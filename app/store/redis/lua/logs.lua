-- KEYS: after those of stamps.lua, the logs. ARGV[2]: for each name, how many bytes of its log to leave out.
local starts, logs = cmsgpack.unpack(ARGV[2]), call('MGET', unpack(KEYS, 3))
local stamps, members = read_stamps(names)
for i = 1, #names do
  local member, start = members[i], starts[i]
  local own = stamps[i] and (logs[i] or '') .. (member and member.waiting or sub(stamps[i], STAMP_BYTES + 1)) or ''
  logs[i] = sub(own, start + 1)
  if member then member.wanted = #own + member.log.bytes - start end
end

local parts = split(members, function(member) return member.log.length * math.min(member.wanted / member.log.bytes, 1) end)
if parts then return parts end

for i, member in pairs(members) do logs[i] = logs[i] .. last_entries(member, member.wanted) end
return logs
