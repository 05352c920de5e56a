-- KEYS: after those of stamps.lua, the heads, then the logs. One script, so that all are of one moment.
for i, member in pairs(members) do stamps[i] = unshared(member) end
local stored, heads = call('MGET', unpack(KEYS, 3)), {}
for i = 1, #names do heads[i] = {stored[i], stamps[i], stored[#names + i]} end
return heads
