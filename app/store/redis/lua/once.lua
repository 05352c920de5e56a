-- Runs `write` unless this call has run before, and returns its failures either way.
local function once(write)
  -- The receipt is read before any revision: a resent commit would otherwise lose to itself.
  local failures, overtaken = read_receipt(receipt_key, plan.number)
  if overtaken then return redis.error_reply('OVERTAKEN the writer has given up on this call') end
  if not layout then redis.call('SET', layout_key, plan.layout) end
  failures = failures or write()
  -- Even a call that lost leaves a receipt, or a late copy of it could still win. A replay writes it again for WAIT.
  write_receipt(receipt_key, plan.number, failures, plan.receipt_milliseconds)
  return failures
end
