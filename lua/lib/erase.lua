-- Removes the entry e under key. Its floor stays, in a placeholder of no
-- generation, and rises to revision (unless '') for floor_ttl milliseconds.
-- Returns what the key then holds.
local function erase(key, e, revision, floor_ttl)
  local floor, ends = floor_of(e)
  if revision ~= '' then
    ends = math.max(tonumber(ends) or 0, clock() + floor_ttl)
    if floor == '' or older(floor, revision) then floor = revision end
  end
  if floor == '' then
    redis.call('DEL', key)
    return ''
  end
  local now, us = clock()
  local marker = '1|' .. floor .. '|-|0|0|' .. PLACEHOLDER .. '|' .. now .. '-' .. us .. ',,' .. ends .. ',,;'
  -- A full server refuses the SET unless a DEL came first, and a migrating
  -- slot refuses it if one did.
  local reply = redis.pcall('SET', key, marker, 'PXAT', ends .. '')
  if reply.err then
    redis.call('DEL', key)
    redis.call('SET', key, marker, 'PXAT', ends .. '')
  end
  return marker
end
