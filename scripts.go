package fencecache

import (
	"embed"
	"slices"

	"github.com/fencecache/fencecache/internal/lib/script"
)

//go:embed lua
var luaFiles embed.FS

var scripts = func() *script.Set {
	set, err := script.Load(luaFiles)
	if err != nil {
		panic(err) // the files are compiled in
	}
	return set
}()

// Script is a Lua script as it is sent to Redis: its Name, SHA1 and Source.
type Script = script.Script

// Scripts lists every script that the library runs, for review or to match a
// SHA-1 from the slow log. Nothing needs to load them ahead of time.
func Scripts() []Script { return slices.Clone(scripts.All) }
