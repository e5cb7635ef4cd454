-- The server's time, read at most once: epoch milliseconds, and the
-- microseconds within the second.
local clock_ms, clock_us
local function clock()
  if not clock_ms then
    local time = redis.call('TIME')
    clock_us = tonumber(time[2])
    clock_ms = time[1] * 1000 + math.floor(clock_us / 1000)
  end
  return clock_ms, clock_us
end

-- Six characters that differ for every microsecond of 19 hours. They go into
-- each token that a script mints, so a replayed command cannot mint it again.
local stamp_text
local function stamp()
  if not stamp_text then
    local digits = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_'
    local ms, us = clock()
    local n = ms * 1000 + us % 1000
    local codes = {}
    for i = 6, 1, -1 do
      local digit = n % 64
      codes[i] = string.byte(digits, digit + 1)
      n = (n - digit) / 64
    end
    stamp_text = string.char(unpack(codes))
  end
  return stamp_text
end
