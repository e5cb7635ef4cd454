package chaos

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/fencecache/fencecache/internal/testrig/testserver/proxy"
)

const exitTimeout = 30 * time.Second

// process is the driver's handle on a pod.
type process struct {
	spec    podSpec
	memory  *os.File
	network *proxy.Network
	cmd     *exec.Cmd
	stdin   io.Closer
}

func (p *process) start() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	spec, err := json.Marshal(p.spec)
	if err != nil {
		return err
	}
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), podVariable+"="+string(spec), "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	cmd.Stderr, cmd.ExtraFiles = os.Stderr, []*os.File{p.memory}
	if p.stdin, err = cmd.StdinPipe(); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	p.cmd = cmd
	return nil
}

// kill fails if the pod had already died by itself.
func (p *process) kill() error {
	cmd := p.cmd
	p.cmd = nil
	_ = cmd.Process.Kill()
	err := cmd.Wait()
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signal() == syscall.SIGKILL {
		return nil
	}
	return errors.Join(fmt.Errorf("pod %d had ended", p.spec.Index), err)
}

// stop fails if the pod has crashed or does not shut down. Later calls do nothing.
func (p *process) stop() error {
	cmd := p.cmd
	if cmd == nil {
		return nil
	}
	p.cmd = nil
	p.network.Heal()
	_ = cmd.Process.Signal(syscall.SIGCONT)
	_ = p.stdin.Close()
	// SIGQUIT has a pod that hangs print its goroutines.
	defer time.AfterFunc(exitTimeout, func() { _ = cmd.Process.Signal(syscall.SIGQUIT) }).Stop()
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("pod %d: %w", p.spec.Index, err)
	}
	return nil
}
