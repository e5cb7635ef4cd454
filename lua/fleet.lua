-- Lists the identities (key version and secret) under which pods are reading,
-- and adds the caller's.
--
-- KEYS   per item: a hash from fingerprint to expiry
-- ARGV   the primary's id, then per item:
--          fingerprint  to add, or ''
--          term         how long it stays listed, in ms
-- Reply  per item: the fingerprints, separated by spaces
-- Retry  safe

local replies = {}
for i, key in ipairs(KEYS) do
  local fingerprint, term = ARGV[2 * i], ARGV[2 * i + 1]
  if fingerprint ~= '' then
    -- A full server refuses the HSET; the list is still worth reading.
    redis.pcall('HSET', key, fingerprint, (clock() + term) .. '')
    redis.call('PEXPIRE', key, term)
  end
  local fields, live = redis.call('HGETALL', key), {}
  for at = 1, #fields, 2 do
    if tonumber(fields[at + 1]) > clock() then
      live[#live + 1] = fields[at]
    else
      redis.call('HDEL', key, fields[at])
    end
  end
  replies[i] = table.concat(live, ' ')
end
return replies
