-- Ends leases that are still their owners', and takes back the time that the
-- claim added to the key. The write wakes the pods that wait.
--
-- KEYS   per item: the entry
-- ARGV   the primary's id, then per item: the owner
-- Reply  per item: 1 if released, 0 if the lease is gone
-- Retry  safe

local replies = {}
for i, key in ipairs(KEYS) do
  local raw = redis.call('GET', key)
  local e = raw and parse(raw)
  replies[i] = 0
  if e and e.owner == ARGV[i + 1] then
    local left = math.max(e.hard, e.keep) - clock()
    if left > 0 then
      redis.call('SET', key, e.token .. ',;' .. string.sub(raw, e.body_at), 'PX', left)
    else
      redis.call('DEL', key)
    end
    replies[i] = 1
  end
end
return replies
