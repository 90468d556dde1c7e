-- The store's writes, each of them atomic. KEYS[1] is the prefix of every key:
--
--   item:ID       an item's text, with its expiry; ID is tenant, kind and key, joined by newlines
--   tenant:NAME   the set of a tenant's IDs
--   expiry        IDs by the time at which they expire
--   size, usage   bytes by ID; bytes by tenant, with the total under ""
--   generation    clears by tenant
--   overrides     the admin API's revision and document
local prefix, action, now = KEYS[1], ARGV[1], tonumber(ARGV[2])

local function number(hash, field)
  return tonumber(redis.call("HGET", prefix .. hash, field) or 0)
end

local function account(tenant, bytes)
  for _, field in ipairs({tenant, ""}) do
    if redis.call("HINCRBY", prefix .. "usage", field, bytes) <= 0 then
      redis.call("HDEL", prefix .. "usage", field)
    end
  end
end

local function remove(id)
  local tenant = string.match(id, "^[^\n]*")
  local existed = redis.call("DEL", prefix .. "item:" .. id)
  account(tenant, 0 - number("size", id))
  redis.call("HDEL", prefix .. "size", id)
  redis.call("ZREM", prefix .. "expiry", id)
  redis.call("SREM", prefix .. "tenant:" .. tenant, id)
  return existed
end

local actions = {}

-- Gives a Put: 0 stored, 1 exists, 2 full, 3 stale.
function actions.put(id, tenant, generation, expires_at, max_tenant, max_all, value)
  if generation ~= "" and tonumber(generation) ~= number("generation", tenant) then return 3 end
  if redis.call("EXISTS", prefix .. "item:" .. id) == 1 then return 1 end
  remove(id)
  if number("usage", tenant) + #value > tonumber(max_tenant) then return 2 end
  if number("usage", "") + #value > tonumber(max_all) then return 2 end
  redis.call("SET", prefix .. "item:" .. id, value, "PXAT", expires_at)
  redis.call("HSET", prefix .. "size", id, #value)
  redis.call("ZADD", prefix .. "expiry", expires_at, id)
  redis.call("SADD", prefix .. "tenant:" .. tenant, id)
  account(tenant, #value)
  return 0
end

function actions.renew(expires_at, ...)
  local found = {}
  for place, id in ipairs({...}) do
    found[place] = redis.call("PEXPIREAT", prefix .. "item:" .. id, expires_at)
    if found[place] == 1 then redis.call("ZADD", prefix .. "expiry", expires_at, id) end
  end
  return found
end

actions.delete = remove

function actions.clear(tenant)
  redis.call("HINCRBY", prefix .. "generation", tenant, 1)
  local removed = 0
  for _, id in ipairs(redis.call("SMEMBERS", prefix .. "tenant:" .. tenant)) do
    removed = removed + remove(id)
  end
  return removed
end

function actions.usage()
  return redis.call("HGETALL", prefix .. "usage")
end

function actions.write_overrides(replaces, document)
  if number("overrides", "revision") ~= tonumber(replaces) then return 0 end
  redis.call("HSET", prefix .. "overrides", "revision", replaces + 1, "document", document)
  return 1
end

-- The server deletes an expired item's text itself; this gives its room back.
for _, id in ipairs(redis.call("ZRANGE", prefix .. "expiry", 0, now, "BYSCORE", "LIMIT", 0, 500)) do
  remove(id)
end
return actions[action](unpack(ARGV, 3))
