-- Extends leases that are still their owners'.
--
-- KEYS   per item: the entry
-- ARGV   the primary's id, then per item:
--          held  the envelope's text up to the lease's end: token, owner and ','
--          term  in ms
-- Reply  per item: 1 if extended, 0 if the lease is gone
-- Retry  safe

local replies = {}
for i, key in ipairs(KEYS) do
  local held = ARGV[2 * i]
  replies[i] = 0
  if redis.call('GETRANGE', key, 0, #held - 1) == held then
    redis.call('SETRANGE', key, #held, (clock() + ARGV[2 * i + 1]) .. '')
    replies[i] = 1
  end
end
return replies
