-- Confirms that this server is a primary, and tells which one and its time.
--
-- KEYS   at most one, which never exists: a Cluster node that does not serve
--        its slot, or has lost its quorum, refuses the call
-- ARGV   none
-- Reply  the primary's id (zeros where INFO is denied), seconds, microseconds
-- Retry  safe

local info, id = redis.pcall('INFO', 'replication'), '0000000000000000'
if type(info) == 'string' then
  if not string.find(info, 'role:master', 1, true) then
    return redis.error_reply('READONLY this server is a replica')
  end
  local _, before = string.find(info, 'master_replid:', 1, true)
  if before then id = string.sub(info, before + 1, before + 16) end
elseif KEYS[1] then
  redis.call('DEL', KEYS[1]) -- a replica refuses this
end
local time = redis.call('TIME')
return {id, time[1], time[2]}
