local ID_BYTES = 13  -- STEM_BYTES in base.py

-- When the id came with an append, whole or as a shorter id and the append's suffix. Nil if it did not.
local function appended_at(name, id)
  local score = score_of(name .. '\0' .. id)
  if score or #id <= ID_BYTES then return score end
  score = score_of(name .. '\0' .. sub(id, 1, ID_BYTES))
  return score and score_of(suffix_member(sub(id, ID_BYTES + 1), score))
end

-- An id's score is the microsecond at which it was added. Staged ids have a score that ends in a half, and are hidden
-- for as long as the name's `staged` set holds that score.
local function seen_ids(extra)
  local seen, hidden, name = {}, {}, names[extra.index]
  local since = call('EXISTS', appended_ids_key) == 1 and math.max(cutoff, score_of(name .. '\0') or 0)
  in_chunks(extra.ids, function(first, last)
    for offset, text in ipairs(call('ZMSCORE', KEYS[extra.ids_key], unpack(ARGV, first, last))) do
      local id, score = ARGV[first + offset - 1], tonumber(text)
      local is_live = score and score > cutoff
      if is_live and hidden[text] == nil then
        hidden[text] = score % 1 ~= 0 and call('ZCOUNT', KEYS[extra.ids_key + 1], text, text) > 0
      end
      if (is_live and not hidden[text]) or (since and (appended_at(name, id) or 0) > since) then seen[#seen + 1] = id end
    end
  end)
  return seen
end
