-- Replaces a live older value and leaves a live newer or equal one. Where no
-- value is live it invalidates and raises the floor: with nothing to compare,
-- a late write could not be told from the latest.
--
-- KEYS   per item, equally many: the entry, then its generations
-- ARGV   the primary's id, then per item: the revision, a nonce, the soft,
--        hard and floor TTLs in ms, and the envelope's body
-- Reply  per item: 1 if the value is stored, else 0
-- Retry  safe: the nonce shows an earlier success

local now = clock()
local items = (#ARGV - 1) / 6
local width = #KEYS / items

local function set_if_newer(first, revision, nonce, soft_ttl, hard_ttl, floor_ttl, body)
  local key, hard = KEYS[first], now + hard_ttl
  local e = parse(written[key] or found[first] or '')
  local live = e and e.kind == VALUE and e.revision ~= '' and e.hard > now
    and e.generation == generations(first + 1, first + width - 1, hard)
  if not live then
    written[key] = erase(key, e, revision, floor_ttl)
    return 0
  end
  if not older(e.revision, revision) then
    return find(e.token, '|' .. nonce .. ',', 1, true) and 1 or 0
  end
  written[key] = '1|' .. revision .. '|' .. e.generation .. '|' .. (now + soft_ttl) .. '|' .. hard .. '|' .. VALUE .. '|'
    .. nonce .. ',' .. now .. ',' .. (e.keep > hard and e.keep or '') .. ',,;' .. body
  redis.call('SET', key, written[key], 'PXAT', math.max(hard, e.keep) .. '')
  return 1
end

local replies = {}
for item = 1, items do
  replies[item] = set_if_newer((item - 1) * width + 1, unpack(ARGV, 6 * item - 4, 6 * item + 1))
end
return replies
