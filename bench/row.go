package main

import (
	"regexp"
	"slices"
)

// A row is one workload and its targets.
type row struct {
	name, about string
	// headline is the figure that entrants are compared by.
	headline metric
	entrants []entrant
	targets  []target

	core    bool
	cluster bool
	// distant puts a millisecond between the entrants and Redis.
	distant bool
	// stretch multiplies -duration.
	stretch int
	// oneRound is for a row that is slow to set up and repeats by itself, or whose figure hardly varies.
	oneRound bool
}

func (r row) matches(re *regexp.Regexp) bool {
	return re.MatchString(r.name) || r.core && re.MatchString("core")
}

// An entrant is one line of a row: a library, set up in some way, and what it has to do.
type entrant struct {
	name    string
	library library
	open    func(*trial) (*pod, error)
	run     scenario
	// watchStalls measures how long a batch keeps another client waiting.
	watchStalls bool
}

// A scenario is one turn of an entrant. It leaves its figures and faults in the trial.
type scenario func(*trial) error

func (w workload[K, V]) entrant(lib library, run scenario) entrant {
	return entrant{name: string(lib), library: lib, run: run, open: func(t *trial) (*pod, error) { return w.open(t, lib) }}
}

// everyone enters each library, less the given ones.
func (w workload[K, V]) everyone(run scenario, except ...library) []entrant {
	var entrants []entrant
	for _, lib := range libraries {
		if !slices.Contains(except, lib) {
			entrants = append(entrants, w.entrant(lib, run))
		}
	}
	return entrants
}

// variant enters fencecache under a name of its own.
func (w workload[K, V]) variant(name string, run scenario) entrant {
	e := w.entrant(ours, run)
	e.name = name
	return e
}
