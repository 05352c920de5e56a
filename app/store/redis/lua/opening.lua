-- Follows stamps.lua in every script that checks or changes a shard. ARGV[2] is the plan that calls.py builds.
local layout_key, leases_key, receipt_key, appended_ids_key, large_ids_key = unpack(KEYS, 3, 7)
local plan, count = cjson.decode(ARGV[2]), #names
local stamps, members = read_stamps(names)

local layout = redis.call('GET', layout_key)
if layout and layout ~= plan.layout then return redis.error_reply('LAYOUT ' .. layout) end

local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
