local created = {}
local room = plan.room > 0 and math.min(plan.room, plan.max_estimators - redis.call('ZCARD', names_key)) or 0

local function failure_of(i, extra)
  if any_leases and must_wait(names[i], extra.lease) then return {i, 'wait'} end
  if is_stale(i) then
    if extra.lease then reserve(i, extra.lease) end
    return {i, 'stale'}
  end
  if extra.ids then
    local seen = extra.wipe and {} or seen_ids(extra)
    if #seen > 0 then return {i, 'seen', seen} end
    if not has_room_for_ids(extra) then return {i, 'too many ids'} end
  end
  if extra.staged and not are_all_staged(extra) then return {i, 'wait'} end
  if ARGV[EXPECTED + i] == '' and ARGV[NEW_HEAD + i] ~= '' and sub(names[i], 1, 1) ~= plan.internal_prefix then
    if #created >= room then return {i, 'full'} end
    created[#created + 1] = names[i]
  end
end

local function commit()
  local failures, heads, new_stamps, logs, none = {}, {}, {}, {}, {}
  local leaving, replaced, written, size = {}, {}, 0, 0
  for i = 1, count do
    local extra, name, head = extras[i] or none, names[i], ARGV[NEW_HEAD + i]
    local failure = failure_of(i, extra)
    if failure then
      failures[#failures + 1] = failure
    elseif extra.staging and not extra.staged then
      stage_ids(i, extra)
      if extra.lease then reserve(i, extra.lease) end
    else
      if extra.points_key then attach(i, extra) end
      if any_leases then redis.call('HDEL', leases_key, name) end
      written = written + 1
      logs[written] = KEYS[LOG_KEY + i]
      if members[i] then leaving[i], replaced[name] = members[i], true end
      if head == '' then
        redis.call('UNLINK', KEYS[HEAD_KEY + i])
        redis.call('HDEL', stamps_key, name)
        redis.call('ZREM', names_key, name)
      else
        heads[size + 1], heads[size + 2] = KEYS[HEAD_KEY + i], head
        new_stamps[size + 1], new_stamps[size + 2], size = name, sub(head, 1, STAMP_BYTES), size + 2
      end
    end
  end
  add_scored(names_key, '0', created, {1, #created})
  unshare(leaving, replaced)
  if #logs > 0 then redis.call('UNLINK', unpack(logs)) end
  if #heads > 0 then
    redis.call('MSET', unpack(heads))
    redis.call('HSET', stamps_key, unpack(new_stamps))
  end
  return failures
end

local failures = once(function() return split(members, blocks_to_unshare) or commit() end)
if failures.err then return failures end
for position, failure in ipairs(failures[1] == 0 and {} or failures) do
  if failure[2] == 'stale' then failures[position] = stale(failure[1]) end
end
return {failures, redis.call('ZCARD', names_key)}
