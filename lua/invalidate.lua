-- Removes entries, keeping or raising their revision floors. It always ends in
-- a write, so a replica refuses it. It names one key per item, so it works
-- while a slot migrates.
--
-- KEYS   per item: the entry
-- ARGV   the primary's id, then per item:
--          revision   the new floor, or ''
--          floor_ttl  how long a new floor lasts, in ms
-- Reply  per item: 1 if a value or an absence was stored, else 0
-- Retry  safe

local replies = {}
for i, key in ipairs(KEYS) do
  -- The head is enough, and the value may be megabytes.
  local head = redis.pcall('GETRANGE', key, 0, 1023)
  local e = type(head) == 'string' and head ~= '' and parse(head)
  erase(key, e, ARGV[2 * i], ARGV[2 * i + 1])
  replies[i] = (head == '' or (e and e.kind >= PLACEHOLDER)) and 0 or 1
end
return replies
