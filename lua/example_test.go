package lua_test

import (
	"fmt"

	"github.com/fencecache/fencecache/lua"
)

func ExampleScripts() {
	var names []string
	for _, script := range lua.Scripts() {
		names = append(names, script.Name)
	}
	fmt.Println(names)
	// Output: [observe record invalidate set_if_newer renew release fleet probe]
}
