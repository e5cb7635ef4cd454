-- Stores a fill if the entry and its generations are still the ones that were
-- observed before the load began. Storing ends the lease.
--
-- KEYS   per item, equally many: the entry, then its generations
-- ARGV   the primary's id, then per item:
--          token     of the observed envelope
--          revision  of the value, or ''
--          envelope  to store; '' to check the revision alone
--          expiry    of the key, in epoch ms
-- Reply  per item, one of the numbers below
-- Retry  safe: a stored envelope is recognised, and its token is gone

local STORED, INVALIDATED, SUPERSEDED, BELOW_FLOOR, NEWER_SCHEMA = 0, 1, 2, 3, 4

local items = (#ARGV - 1) / 4
local width, replies = #KEYS / items, {}
for item = 1, items do
  local first, at = (item - 1) * width + 1, 4 * item - 2
  local key, token, revision, envelope, expiry = KEYS[first], ARGV[at], ARGV[at + 1], ARGV[at + 2], ARGV[at + 3]
  local raw = written[key] or found[first] or ''
  local observed = sub(raw, 1, #token) == token

  local reply
  if revision ~= '' or not observed then
    local e, newer = parse(raw)
    local floor = e and e.kind == VALUE and e.revision or floor_of(e)
    if not e then
      reply = newer and NEWER_SCHEMA or INVALIDATED
    elseif raw == envelope then
      reply = STORED
    elseif revision ~= '' and floor ~= '' and older(revision, floor) then
      reply = BELOW_FLOOR
    elseif not observed or envelope == '' then
      reply = e.kind == PLACEHOLDER and INVALIDATED or SUPERSEDED
    end
  end

  if not reply then
    local generation = generations(first + 1, first + width - 1, tonumber(expiry))
    reply = INVALIDATED
    if generation and find(token, generation, 1, true) then
      redis.call('SET', key, envelope, 'PXAT', expiry)
      written[key], reply = envelope, STORED
    end
  end
  replies[item] = reply
end
return replies
