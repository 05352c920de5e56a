-- An id's score is the microsecond at which it was added. Staged ids have a score that ends in a half, and are hidden
-- for as long as the name's `staged` set holds that score.
local function seen_ids(extra)
  local seen, hidden = {}, {}
  in_chunks(extra.ids, function(first, last)
    for offset, text in ipairs(redis.call('ZMSCORE', KEYS[extra.ids_key], unpack(ARGV, first, last))) do
      local score = tonumber(text)
      if score and score > cutoff then
        if hidden[text] == nil then
          hidden[text] = score % 1 ~= 0 and redis.call('ZCOUNT', KEYS[extra.ids_key + 1], text, text) > 0
        end
        if not hidden[text] then seen[#seen + 1] = ARGV[first + offset - 1] end
      end
    end
  end)
  return seen
end
