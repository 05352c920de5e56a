-- KEYS: after those of stamps.lua, the heads, then the logs. One script, so that all are of one moment.
local stamps, members = read_stamps(names)
local parts = split(members, blocks_to_read)
if parts then return parts end

local stored, heads = call('MGET', unpack(KEYS, 3)), {}
for i = 1, #names do heads[i] = {stored[i], for_reply(stamps[i], members[i]), stored[#names + i]} end
return heads
