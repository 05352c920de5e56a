local any_leases = redis.call('EXISTS', leases_key) == 1

local function must_wait(name, lease)
  local held = redis.call('HGET', leases_key, name)
  if not held then return false end
  local writer, since, ends = cmsgpack.unpack(held)
  return writer ~= plan.writer and ends > now and not (lease and lease.since < since)
end

local function reserve(i, lease)
  redis.call('HSET', leases_key, names[i], cmsgpack.pack(plan.writer, lease.since, now + lease.seconds * 1e6))
  local milliseconds = math.ceil(lease.seconds * 1000)
  if redis.call('PTTL', leases_key) < milliseconds then redis.call('PEXPIRE', leases_key, milliseconds) end
end
