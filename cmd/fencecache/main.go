// Command fencecache inspects, invalidates and checks a fencecache namespace.
// Keys are hashed in Redis, so it is an operator's only way to an entry.
// docs/cli.md is its manual.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process, whatever the first is waiting for.
	context.AfterFunc(ctx, stop)
	a := &app{
		stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, getenv: os.Getenv,
		interactive: term.IsTerminal(int(os.Stdin.Fd())),
	}
	os.Exit(a.run(ctx, os.Args[1:]))
}
