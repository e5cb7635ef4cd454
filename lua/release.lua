-- Ends leases that are still their owners', and takes back the time that the
-- claim added to the key. The write wakes the pods that wait. After a failed
-- refresh, it leaves a lease of the owner '-', so that no pod tries again at once.
--
-- KEYS   per item: the entry
-- ARGV   the primary's id, then per item:
--          held   the envelope's text up to the lease's end: token, owner and ','
--          pause  how long the lease of '-' lasts, in ms; 0 for none
-- Reply  per item: 1 if released, 0 if the lease is gone
-- Retry  safe

local replies = {}
for i, key in ipairs(KEYS) do
  local held, pause = ARGV[2 * i], ARGV[2 * i + 1]
  local raw = redis.call('GET', key)
  local e = raw and string.sub(raw, 1, #held) == held and parse(raw)
  replies[i] = 0
  if e then
    local left = math.max(e.hard, e.keep) - clock()
    local lease = pause == '0' and ',;' or '-,' .. math.min(clock() + pause, e.hard) .. ';'
    if left > 0 then
      redis.call('SET', key, e.token .. lease .. string.sub(raw, e.body_at), 'PX', left)
    else
      redis.call('DEL', key)
    end
    replies[i] = 1
  end
end
return replies
