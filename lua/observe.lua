-- Looks an entry up so that a fill can follow: mints missing generations,
-- leaves a placeholder where nothing valid is stored, and claims the lease.
--
-- KEYS   per item, equally many: the entry, then its generations
-- ARGV   the primary's id
--        hold    how long a placeholder must last, in ms
--        life    how long the generations must last, in ms
--        term    of a lease in ms; 0 to claim none
--        reload  1 to replace a broken envelope
--        then per item:
--          attempt   a nonce, which is also the lease's owner
--          unusable  the token of a fresh entry to claim all the same, or ''
-- Reply  per item: the entry as it now stands; last, the time in ms
-- Retry  safe: an attempt finds its own lease

local now, us = clock()
local held, lives = now + ARGV[2], now + ARGV[3]
local now_text, held_text = now .. '', held .. ''
local leased = ARGV[4] ~= '0' and ',' .. (now + ARGV[4]) .. ';'
local items = (#ARGV - 5) / 2
local width = #KEYS / items

-- Returns the entry, and if it is a new one, when its key expires.
local function observe(raw, first, attempt, unusable)
  local e, newer
  if raw then
    e, newer = parse(raw)
    if not e and (newer or ARGV[5] ~= '1') then return raw end
  end

  local generation = generations(first + 1, first + width - 1, lives, attempt)
  local owner, lease_end = leased and attempt or '', leased or ',;'
  local since, floor, keep = now_text, '', ''
  if e then
    if e.generation == generation then
      if e.leased > now and e.owner ~= attempt then return raw end
      if e.hard > now or e.leased > now then
        local fresh = e.soft > now and e.token ~= unusable
        if fresh or e.kind == UNCACHEABLE or not leased then return raw end
        -- The key outlasts the load even if its hard expiry does not.
        return e.token .. owner .. lease_end .. sub(raw, e.body_at), math.max(e.hard, e.keep, held) .. ''
      end
      since = e.since
    end
    floor, keep = floor_of(e)
  end
  return '1|' .. floor .. '|' .. generation .. '|0|' .. held_text .. '|' .. PLACEHOLDER .. '|'
    .. attempt .. us .. ',' .. since .. ',' .. keep .. ',' .. owner .. lease_end,
    keep ~= '' and keep > held and keep .. '' or held_text
end

local replies = {}
for item = 1, items do
  local first = (item - 1) * width + 1
  local key = KEYS[first]
  local entry, expiry = observe(written[key] or found[first], first, ARGV[4 + 2 * item], ARGV[5 + 2 * item])
  if expiry then
    redis.call('SET', key, entry, 'PXAT', expiry)
    written[key] = entry
  end
  replies[item] = entry
end
replies[items + 1] = now
return replies
