-- Looks an entry up so that a fill can follow: mints missing generations,
-- leaves a placeholder where nothing valid is stored, and claims the lease.
--
-- KEYS   per item: the entry, then its generations
-- ARGV   the primary's id, then per item:
--          policy    keys,hold,ttl,lease,reload: how many KEYS; how long the
--                    observation must last, the hard TTL and the lease's term
--                    (0 for no lease) in ms; 1 to replace a broken envelope
--          attempt   a nonce, which is also the lease's owner
--          unusable  the token of a fresh entry to claim all the same, or ''
-- Reply  per item: the entry as it now stands; last, the time in ms
-- Retry  safe: an attempt finds its own lease

local now = clock()

local function observe(first, policy, attempt, unusable)
  local key = KEYS[first]
  local raw, e = stored[key], nil
  if raw then
    local newer
    e, newer = parse(raw)
    if not e and (newer or not policy.reload) then return raw end
  end

  local generation = generations(first + 1, first + policy.keys - 1, policy.life, attempt)
  local lease = policy.leased and attempt .. policy.leased or ',;'
  local since = policy.now
  if e and e.generation == generation then
    if e.leased > now and e.owner ~= attempt then return raw end
    if e.hard > now or e.leased > now then
      local fresh = e.soft > now and e.token ~= unusable
      if fresh or e.kind == UNCACHEABLE or not policy.leased then return raw end
      -- The key outlasts the load even if its hard expiry does not.
      raw = e.token .. lease .. string.sub(raw, e.body_at)
      put(key, raw, math.max(e.hard - now, e.keep - now, policy.hold))
      return raw
    end
    since = e.since
  end

  local floor, ends = floor_of(e)
  raw = '1|' .. floor .. '|' .. generation .. policy.middle .. attempt .. stamp() .. ',' .. since .. ',' .. ends .. ',' .. lease
  put(key, raw, floor == '' and policy.hold_text or math.max(ends - now, policy.hold))
  return raw
end

local policies = {}
local function policy_of(text)
  local policy = policies[text]
  if not policy then
    local keys, hold, ttl, lease, reload = string.match(text, '^(%d+),(%d+),(%d+),(%d+),(%d)$')
    policy = {
      keys = tonumber(keys), hold = tonumber(hold), hold_text = hold, reload = reload == '1',
      life = math.max(tonumber(hold), tonumber(ttl)), now = now .. '',
      middle = '|0|' .. (now + hold) .. '|' .. PLACEHOLDER .. '|',
      leased = lease ~= '0' and ',' .. (now + lease) .. ';',
    }
    policies[text] = policy
  end
  return policy
end

local replies, first = {}, 1
for at = 2, #ARGV, 3 do
  local policy = policy_of(ARGV[at])
  replies[#replies + 1] = observe(first, policy, ARGV[at + 1], ARGV[at + 2])
  first = first + policy.keys
end
replies[#replies + 1] = now
return replies
