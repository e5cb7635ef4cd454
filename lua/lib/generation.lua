-- A generation key holds token|primary|expiry. It counts only on the primary
-- that minted it, so neither a promoted replica nor a restored snapshot can
-- bring back what an invalidation removed.
local PRIMARY = ARGV[1]

-- Every key's value, kept up to date by put: one call may name a key twice.
local stored = {}
do
  local values = redis.call('MGET', unpack(KEYS))
  for i = 1, #KEYS do stored[KEYS[i]] = values[i] end
end

local function put(key, value, ttl)
  redis.call('SET', key, value, 'PX', ttl)
  stored[key] = value
end

-- The tokens of KEYS[first..last], joined; nil if one is missing. With a seed,
-- missing ones are minted. All are made to last for ttl, and when that takes a
-- write, for a quarter more, because a write voids every pod's copies.
local function generations(first, last, ttl, seed)
  local joined = ''
  for i = first, last do
    local value = stored[KEYS[i]]
    local token, expiry
    if value and string.sub(value, 14, 29) == PRIMARY then
      token, expiry = string.sub(value, 1, 12), tonumber(string.sub(value, 31)) or 0
    elseif seed then
      token, expiry = string.sub(seed, 1, 6) .. stamp(), 0
    else
      return nil
    end
    if expiry < clock() + ttl then
      local life = math.floor(ttl * 1.25)
      put(KEYS[i], token .. '|' .. PRIMARY .. '|' .. (clock() + life), life)
    end
    joined = joined .. token
  end
  return joined
end
