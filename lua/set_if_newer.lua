-- Replaces a live older value and leaves a live newer or equal one. Where no
-- value is live it invalidates and raises the floor: with nothing to compare,
-- a late write could not be told from the latest.
--
-- KEYS   per item: the entry, then its generations
-- ARGV   the primary's id, then per item: how many KEYS, the revision, a
--        nonce, the soft, hard and floor TTLs in ms, and the envelope's body
-- Reply  per item: 1 if the value is stored, else 0
-- Retry  safe: the nonce shows an earlier success

local function set_if_newer(first, last, revision, nonce, soft, hard, floor_ttl, body)
  local key, now = KEYS[first], clock()
  local e = stored[key] and parse(stored[key])
  local live = e and e.kind == VALUE and e.revision ~= '' and e.hard > now
    and e.generation == generations(first + 1, last, hard)
  if not live then
    stored[key] = erase(key, e, revision, floor_ttl)
    return 0
  end
  if not older(e.revision, revision) then
    return string.find(e.token, '|' .. nonce .. ',', 1, true) and 1 or 0
  end
  local keep = e.keep > now + hard and e.keep or ''
  put(key, '1|' .. revision .. '|' .. e.generation .. '|' .. (now + soft) .. '|' .. (now + hard) .. '|' .. VALUE .. '|'
    .. nonce .. ',' .. now .. ',' .. keep .. ',,;' .. body, math.max(hard, e.keep - now))
  return 1
end

local replies, first = {}, 1
for at = 2, #ARGV, 7 do
  local last = first + ARGV[at] - 1
  replies[#replies + 1] = set_if_newer(first, last, ARGV[at + 1], ARGV[at + 2],
    tonumber(ARGV[at + 3]), tonumber(ARGV[at + 4]), ARGV[at + 5], ARGV[at + 6])
  first = last + 1
end
return replies
