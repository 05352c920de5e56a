-- Each name's revision, or nothing if it has no stamp. KEYS and ARGV are those of stamps.lua. This does without that,
-- since the judge of rules runs it for every watched name, and a command and a table for each would be most of its cost.
local REVISION_BYTES, LOG_KEY_BYTES = 8, 16
local call, sub = redis.call, string.sub
local names = cmsgpack.unpack(ARGV[1])
local revisions, fields, positions, count = call('HMGET', KEYS[1], unpack(names)), {}, {}, 0
for i = 1, #names do
  if revisions[i] then
    revisions[i] = sub(revisions[i], 1, REVISION_BYTES)
  else
    count = count + 1
    fields[count], positions[count] = 'member:' .. names[i], i
  end
end
local members, of_logs = count > 0 and call('HMGET', KEYS[2], unpack(fields)), {}
for i = 1, count do
  local key = members[i] and sub(members[i], 1, LOG_KEY_BYTES)
  if key then
    of_logs[key] = of_logs[key] or sub(call('HGET', KEYS[2], 'header:' .. key), 1, REVISION_BYTES)
    revisions[positions[i]] = of_logs[key]
  end
end
return revisions
