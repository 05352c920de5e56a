local parts = split(members, function(member, i) return is_stale(i) and blocks_to_read(member) or 0 end)
if parts then return {parts} end

local failures = {}
for i = 1, count do
  local seen = extras[i] and extras[i].ids and seen_ids(extras[i])
  if is_stale(i) then
    failures[#failures + 1] = stale(i, seen)
  elseif seen and #seen > 0 then
    failures[#failures + 1] = {i, 'seen', seen}
  end
end
return {failures}
