-- Opens every script that reads or changes a shard. ARGV[1] is its plan, and calls.py builds the arguments.
local layout_key, stamps_key, leases_key, receipt_key = unpack(KEYS, 1, 4)
local plan = cjson.decode(ARGV[1])
local count = plan.count
local REVISION_BYTES, STAMP_BYTES = 8, 17
local sub = string.sub

local layout = redis.call('GET', layout_key)
if layout and layout ~= plan.layout then return redis.error_reply('LAYOUT ' .. layout) end

-- The logs' keys come next. They are also the fields of the stamps, which saves an append one argument.
local LOG_KEY = 4
local stamps = redis.call('HMGET', stamps_key, unpack(KEYS, LOG_KEY + 1, LOG_KEY + count))

local function name_of(i) return sub(KEYS[LOG_KEY + i], plan.name_start) end

local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
