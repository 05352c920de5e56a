-- Opens every script that reads or changes a shard. ARGV starts with its plan and its names; calls.py builds both.
local layout_key, stamps_key, leases_key, receipt_key = unpack(KEYS, 1, 4)
local plan = cjson.decode(ARGV[1])
local count = plan.count
local REVISION_BYTES, STAMP_BYTES = 8, 17
local sub = string.sub

local layout = redis.call('GET', layout_key)
if layout and layout ~= plan.layout then return redis.error_reply('LAYOUT ' .. layout) end

local names = cmsgpack.unpack(ARGV[2])
local stamps = redis.call('HMGET', stamps_key, unpack(names))
local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
