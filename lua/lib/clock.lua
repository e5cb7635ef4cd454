-- The server's time, read at most once: epoch milliseconds, and the
-- microseconds within the second as text. Every token that a script mints has
-- the time in it, so that a replayed command cannot mint it again.
local clock_ms, clock_us
local function clock()
  if not clock_ms then
    local time = redis.call('TIME')
    clock_us = time[2]
    clock_ms = time[1] * 1000 + math.floor(clock_us / 1000)
  end
  return clock_ms, clock_us
end
