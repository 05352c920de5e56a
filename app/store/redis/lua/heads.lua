-- KEYS: after those of stamps.lua, the heads, then the logs. One script, so that all are of one moment.
local heads, present, positions = call('MGET', unpack(KEYS, 3, 2 + #names)), {}, {}
for i = 1, #names do
  if heads[i] then present[#present + 1], positions[#present + 1] = names[i], i end
end
local stamps, members = read_stamps(present)
for at, i in ipairs(positions) do
  heads[i] = {heads[i], for_reply(stamps[at], members[at]), call('GET', KEYS[2 + #names + i])}
end
return heads
