package main

import (
	"bytes"
	"errors"
	"io"
	"os"
	"runtime"
	"runtime/pprof"

	"github.com/google/pprof/profile"
)

const bytesPerMemorySample = 16 << 10

// A profiler covers only the measured stretches, since filling Redis would outweigh them.
type profiler struct {
	cpuPath, memPath string
	current          bytes.Buffer
	stretches        []*profile.Profile
}

func newProfiler(cpuPath, memPath string) *profiler {
	if memPath != "" {
		runtime.MemProfileRate = 0
	}
	return &profiler{cpuPath: cpuPath, memPath: memPath}
}

func (p *profiler) start() error {
	if p.memPath != "" {
		runtime.MemProfileRate = bytesPerMemorySample
	}
	if p.cpuPath == "" {
		return nil
	}
	return pprof.StartCPUProfile(&p.current)
}

func (p *profiler) stop() error {
	if p.memPath != "" {
		runtime.MemProfileRate = 0
	}
	if p.cpuPath == "" {
		return nil
	}
	pprof.StopCPUProfile()
	stretch, err := profile.Parse(&p.current)
	if err == nil {
		p.stretches = append(p.stretches, stretch)
	}
	return err
}

func (p *profiler) write() error {
	return errors.Join(
		writeFile(p.cpuPath, func(w io.Writer) error {
			merged, err := profile.Merge(p.stretches)
			if err != nil {
				return err
			}
			return merged.Write(w)
		}),
		writeFile(p.memPath, func(w io.Writer) error {
			runtime.GC()
			// The profile is scaled by the rate that is set when it is written.
			runtime.MemProfileRate = bytesPerMemorySample
			return pprof.Lookup("allocs").WriteTo(w, 0)
		}),
	)
}

// writeFile does nothing without a path, and leaves the file alone if render fails.
func writeFile(path string, render func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	var content bytes.Buffer
	if err := render(&content); err != nil {
		return &os.PathError{Op: "write", Path: path, Err: err}
	}
	return os.WriteFile(path, content.Bytes(), 0o644)
}
