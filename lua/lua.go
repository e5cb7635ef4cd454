// Package lua holds the scripts that fencecache runs in Redis.
package lua

import (
	"crypto/sha1"
	"embed"
	"fmt"
	"slices"
)

//go:embed *.lua lib
var files embed.FS

// Script is a script as it is sent to Redis.
type Script struct {
	// Name is its file's name, without the extension.
	Name string
	// SHA1 is what EVALSHA and the slow log show.
	SHA1 string
	// Source begins with the helpers that it needs from lib/.
	Source string
}

var scripts = []Script{
	assemble("observe", "lib/clock", "lib/envelope", "lib/generation"),
	assemble("record", "lib/clock", "lib/envelope", "lib/generation"),
	assemble("invalidate", "lib/clock", "lib/envelope", "lib/erase"),
	assemble("set_if_newer", "lib/clock", "lib/envelope", "lib/generation", "lib/erase"),
	assemble("renew", "lib/clock"),
	assemble("release", "lib/clock", "lib/envelope"),
	assemble("fleet", "lib/clock"),
	assemble("probe"),
}

// Scripts lists every script.
func Scripts() []Script { return slices.Clone(scripts) }

func assemble(name string, helpers ...string) Script {
	var source []byte
	for _, file := range append(helpers, name) {
		part, err := files.ReadFile(file + ".lua")
		if err != nil {
			panic(err) // the files are compiled in
		}
		source = append(source, part...)
	}
	return Script{Name: name, SHA1: fmt.Sprintf("%x", sha1.Sum(source)), Source: string(source)}
}
