-- KEYS: after those of stamps.lua, the heads, then the logs. One script, so that all are of one moment.
local stored, heads = call('MGET', unpack(KEYS, 3)), {}
local stamps, members = read_stamps(names)
for i = 1, #names do heads[i] = {stored[i], for_reply(stamps[i], members[i]), stored[#names + i]} end
return heads
