-- KEYS: the layout. ARGV: the record to write, and the one that it replaces besides none. Returns the one in force.
local record = redis.call('GET', KEYS[1])
if record and record ~= ARGV[2] then return record end
redis.call('SET', KEYS[1], ARGV[1])
return ARGV[1]
