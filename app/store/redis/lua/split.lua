-- Follows stamps.lua. A name that shares a log costs as much as the whole log, so a call on members of many logs could
-- keep Redis from others for seconds. Such a call does nothing but tell how to divide it. splitting.py reads that.
local MOST_BLOCKS = 1500

local function blocks_to_read(member) return member.log.length end

-- In the time of reading a block.
local function blocks_to_unshare(member) return 3 * member.log.length + 75 end

-- False for a call that is short enough. Else 0, then the positions for each part. A log's members stay together.
local function split(members, blocks_of)
  local part_of, parts, blocks = {}, {0, {}}, 0
  for i, member in pairs(members) do
    local more = part_of[member.log] and 0 or blocks_of(member, i)
    if more > 0 then
      if blocks > 0 and blocks + more > MOST_BLOCKS then parts[#parts + 1], blocks = {}, 0 end
      part_of[member.log], blocks = parts[#parts], blocks + more
    end
  end
  if #parts == 2 then return false end
  for i = 1, #names do table.insert(members[i] and part_of[members[i].log] or parts[2], i) end
  return parts
end
