package testserver

import (
	"context"
	"fmt"
)

// process is the server behind a Node. The Node calls each method only in a state where it makes sense.
type process interface {
	start(ctx context.Context) error
	kill(ctx context.Context) error
	freeze(ctx context.Context) error
	thaw(ctx context.Context) error
}

// containerProcess is a child of a container's shell.
type containerProcess struct {
	container *container
	command   []string
	logFile   string
	pid       string
}

func (p *containerProcess) start(ctx context.Context) (err error) {
	p.pid, err = p.container.run(ctx, fmt.Sprintf("%s >>%s 2>&1 & echo $!", quote(p.command...), p.logFile))
	return err
}

func (p *containerProcess) kill(ctx context.Context) error {
	_, err := p.container.run(ctx, fmt.Sprintf("kill -KILL %[1]s; wait %[1]s; true", p.pid))
	return err
}

// freeze waits for the signal to take effect, so that no command sent afterwards is answered.
func (p *containerProcess) freeze(ctx context.Context) error {
	_, err := p.container.run(ctx, fmt.Sprintf(
		`kill -STOP %[1]s && while read -r _ _ state _ </proc/%[1]s/stat && [ $state != T ] && [ $state != Z ]; do :; done`,
		p.pid))
	return err
}

func (p *containerProcess) thaw(ctx context.Context) error {
	_, err := p.container.run(ctx, "kill -CONT "+p.pid)
	return err
}
