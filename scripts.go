package fencecache

import "github.com/fencecache/fencecache/lua"

// Script is a Lua script as it is sent to Redis.
type Script = lua.Script

// Scripts lists every script that the library runs, for review or to match a
// SHA-1 from the slow log. Nothing needs to load them ahead of time.
func Scripts() []Script { return lua.Scripts() }
