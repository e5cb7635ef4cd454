-- A generation key holds token|primary|expiry. It counts only on the primary
-- that minted it, so neither a promoted replica nor a restored snapshot can
-- bring back what an invalidation removed.
local PRIMARY, sub, find = ARGV[1], string.sub, string.find

-- The value of KEYS[i] is written[KEYS[i]] or found[i]: one call may name a key twice.
local found, written = redis.call('MGET', unpack(KEYS)), {}

-- The tokens of KEYS[first..last], joined; nil if one is missing. With a seed,
-- missing ones are minted. All are made to last until ends, and when that takes
-- a write, a quarter longer, because a write voids every pod's copies.
local function generations(first, last, ends, seed)
  local joined
  for i = first, last do
    local key = KEYS[i]
    local value = written[key] or found[i]
    local token, expiry
    if value and find(value, PRIMARY, 14, true) == 14 then
      token, expiry = sub(value, 1, 12), tonumber(sub(value, 31)) or 0
    elseif seed then
      -- Six characters that differ for every microsecond of 19 hours.
      local ms, us = clock()
      local n = ms * 1000 + us % 1000
      token, expiry = sub(seed, 1, 6), 0
      for _ = 1, 6 do
        local digit = n % 64
        token = token .. sub('ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_', digit + 1, digit + 1)
        n = (n - digit) / 64
      end
    else
      return nil
    end
    if expiry < ends then
      expiry = (ends + math.floor(math.max(ends - clock(), 0) / 4)) .. ''
      written[key] = token .. '|' .. PRIMARY .. '|' .. expiry
      redis.call('SET', key, written[key], 'PXAT', expiry)
    end
    joined = joined and joined .. token or token
  end
  return joined
end
