-- Stores a fill if the entry and its generations are still the ones that were
-- observed before the load began. Storing ends the lease.
--
-- KEYS   per item: the entry, then its generations
-- ARGV   the primary's id, then per item:
--          keys      how many KEYS
--          token     of the observed envelope
--          revision  of the value, or ''
--          envelope  to store; '' to check the revision alone
--          ttl       in ms
-- Reply  per item, one of the numbers below
-- Retry  safe: a stored envelope is recognised, and its token is gone

local STORED, INVALIDATED, SUPERSEDED, BELOW_FLOOR, NEWER_SCHEMA = 0, 1, 2, 3, 4

local function record(first, last, token, revision, envelope, ttl)
  local key = KEYS[first]
  local raw = stored[key]
  if not raw then return INVALIDATED end
  local observed = string.sub(raw, 1, #token) == token

  if revision ~= '' or not observed then
    if raw == envelope then return STORED end
    local e, newer = parse(raw)
    if not e then return newer and NEWER_SCHEMA or INVALIDATED end
    local floor = e.kind == VALUE and e.revision or floor_of(e)
    if revision ~= '' and floor ~= '' and older(revision, floor) then return BELOW_FLOOR end
    if not observed then return e.kind == PLACEHOLDER and INVALIDATED or SUPERSEDED end
  end
  if envelope == '' then return SUPERSEDED end

  if generations(first + 1, last, tonumber(ttl)) ~= string.match(token, '^1|[^|]*|([^|]*)') then return INVALIDATED end
  put(key, envelope, ttl)
  return STORED
end

local replies, first = {}, 1
for at = 2, #ARGV, 5 do
  local last = first + ARGV[at] - 1
  replies[#replies + 1] = record(first, last, ARGV[at + 1], ARGV[at + 2], ARGV[at + 3], ARGV[at + 4])
  first = last + 1
end
return replies
