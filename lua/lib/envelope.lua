-- The counterpart of internal/lib/envelope; docs/format.md explains the fields.
local VALUE, PLACEHOLDER, UNCACHEABLE = '0', '2', '3'

-- Whether revision a is older than b. Lua's numbers are doubles, so revisions
-- stay canonical decimal text.
local function older(a, b)
  if a == b then return false end
  local negative = string.byte(a) == 45
  if negative ~= (string.byte(b) == 45) then return negative end
  return (#a < #b or (#a == #b and a < b)) ~= negative
end

local function valid_revision(text)
  return text == '' or text == '0' or (string.find(text, '^%-?[1-9]%d*$') ~= nil
    and not older(text, '-9223372036854775808') and not older('9223372036854775807', text))
end

-- Returns the envelope, or nil and whether its schema is a newer one.
local function parse(raw)
  local _, last, revision, generation, soft, hard, kind, since, keep, owner, leased = string.find(raw,
    '^1|([%-%d]*)|([0-9A-Za-z_%-]+)|(%d+)|(%d+)|([0-3])|[0-9A-Za-z_%-]+,(%d*),(%d*),([0-9A-Za-z_%-]*),(%d*);')
  if not last or math.max(#soft, #hard, #since, #keep, #leased) > 14 or not valid_revision(revision) then
    local schema = string.match(raw, '^([1-9]%d*)|')
    return nil, schema ~= nil and schema ~= '1' and #schema <= 9
  end
  return {
    revision = revision, generation = generation, kind = kind, since = since, owner = owner,
    soft = tonumber(soft), hard = tonumber(hard), keep = tonumber(keep) or 0, leased = tonumber(leased) or 0,
    token = string.sub(raw, 1, last - #owner - #leased - 2), body_at = last + 1,
  }
end

-- The floor that outlives envelope e, and when it lapses; '' and '' for none.
local function floor_of(e)
  if e and e.revision ~= '' then
    local ends = e.kind == VALUE and math.max(e.keep, e.hard) or e.keep
    if ends > clock() then return e.revision, ends end
  end
  return '', ''
end
