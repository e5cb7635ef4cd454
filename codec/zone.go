package codec

import (
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"
)

// A zone id names a time's zone to other processes. With the time's offset, it
// is enough to restore the zone:
//
//	Europe/Lisbon  a zone of the tz database, or UTC
//	=CET           a fixed zone and its name, which may be empty
//	~ID            the writer's time.Local, which is the zone ID
//	~#9f04…        the same, where only a digest of its rules is known
const (
	fixedMark = "="
	localMark = "~"
	rulesMark = "#"

	maxZoneID = 64
)

var errUnknownZone = errors.New("a time is in a zone that this process lacks, or knows with other rules: import time/tzdata")

func zoneID(t time.Time) (string, error) {
	loc := t.Location()
	switch loc {
	case time.UTC:
		return "UTC", nil
	case time.Local:
		return localZone().asLocal, nil
	}
	if name, fixed := fixedName(t); fixed && name == loc.String() {
		if len(name) < maxZoneID && utf8.ValidString(name) {
			return fixedMark + name, nil
		}
	} else if name := describeZone(loc).name; name != "" {
		return name, nil
	}
	return "", &ValueError{Problem: "holds a time in a zone that other processes could not load: " +
		"use UTC, time.LoadLocation, or time.FixedZone with a short name"}
}

// inZone is the inverse of zoneID.
func inZone(t time.Time, id string, offset int) (time.Time, error) {
	id, local := strings.CutPrefix(id, localMark)
	if local {
		ours := localZone()
		if here := t.Local(); (id == ours.asLocal[len(localMark):] || id == ours.rules) && offsetOf(here) == offset {
			return here, nil
		}
	}
	if name, fixed := strings.CutPrefix(id, fixedMark); fixed {
		return t.In(time.FixedZone(strings.Clone(name), offset)), nil
	}
	if loc := loadZone(strings.Clone(id)); loc != nil && offsetOf(t.In(loc)) == offset {
		return t.In(loc), nil
	}
	return time.Time{}, errUnknownZone
}

// impliesZone reports whether t needs no zone id. Without one, a reader takes an
// offset for time.Local if it can, and otherwise for an unnamed fixed zone. No
// local zone since 1970 has had whole minutes that are not a multiple of five.
func impliesZone(t time.Time) bool {
	if loc := t.Location(); loc == time.UTC || loc == time.Local {
		return loc == time.UTC
	}
	if offset := offsetOf(t); offset%60 != 0 || offset%300 == 0 || t.Unix() < 0 {
		return false
	}
	name, fixed := fixedName(t)
	return fixed && name == "" && t.Location().String() == ""
}

// localAsUTC spares a time its zone id if time.Local is UTC in all but name.
func localAsUTC(t time.Time) time.Time {
	if t.Location() == time.Local && localZone().isUTC {
		return t.UTC()
	}
	return t
}

func offsetOf(t time.Time) int {
	_, offset := t.Zone()
	return offset
}

// fixedName returns the abbreviation of t's zone, and whether it never changes.
func fixedName(t time.Time) (name string, fixed bool) {
	name, _ = t.Zone()
	start, end := t.ZoneBounds()
	return name, start.IsZero() && end.IsZero() && !t.IsDST()
}

type zoneDescription struct {
	loc     *time.Location
	name    string // under which the same rules can be loaded, or empty
	rules   string
	asLocal string // its id if it is time.Local
	isUTC   bool
}

var (
	describedZones memo[*time.Location, *zoneDescription]
	loadedZones    memo[string, *time.Location]
	lastLocal      atomic.Pointer[zoneDescription]
)

// localZone is on the path of every time.Now. A program may assign time.Local.
func localZone() *zoneDescription {
	zone := lastLocal.Load()
	if zone == nil || zone.loc != time.Local {
		zone = describeZone(time.Local)
		lastLocal.Store(zone)
	}
	return zone
}

func describeZone(loc *time.Location) *zoneDescription {
	return describedZones.get(loc, func(loc *time.Location) *zoneDescription {
		zone := &zoneDescription{loc: loc, rules: digestRules(loc)}
		id := zone.rules
		// Any rules can be given any name, so the name alone proves nothing.
		if loaded := loadZone(databaseName(loc)); loaded != nil && digestRules(loaded) == zone.rules {
			zone.name, id = loaded.String(), loaded.String()
		}
		epoch := time.Unix(0, 0).In(loc)
		if name, fixed := fixedName(epoch); fixed {
			id, zone.isUTC = fixedMark+name, name == "UTC" && offsetOf(epoch) == 0
		}
		zone.asLocal = localMark + id
		return zone
	})
}

// databaseName guesses what the tz database calls loc. The local zone is often
// known only as a file, or as a link to one.
func databaseName(loc *time.Location) string {
	name := loc.String()
	if name == "Local" {
		name = "/etc/localtime"
	}
	if !strings.HasPrefix(name, "/") {
		return name
	}
	if target, err := os.Readlink(name); err == nil {
		name = target
	}
	_, name, _ = strings.Cut(name, "/zoneinfo/")
	return name
}

// zoneName keeps stored bytes from naming any file but a zone's. The capital
// excludes "localtime", which differs from one machine to the next.
var zoneName = regexp.MustCompile(`^[A-Z][\w+-]*(/[\w+-]+)*$`)

// loadZone returns nil if the tz database has no such zone.
func loadZone(name string) *time.Location {
	if len(name) >= maxZoneID {
		return nil
	}
	return loadedZones.get(name, func(name string) *time.Location {
		if name == "Local" || !zoneName.MatchString(name) {
			return nil
		}
		loc, _ := time.LoadLocation(name)
		return loc
	})
}

// digestRules hashes the clock changes of loc, from before the first that the
// tz database has until after it only repeats itself.
func digestRules(loc *time.Location) string {
	type period struct {
		name   string
		offset int
	}
	digest := fnv.New64a()
	var last period
	for at := time.Date(1800, 1, 1, 0, 0, 0, 0, time.UTC).In(loc); at.Year() < 2100; {
		if name, offset := at.Zone(); last != (period{name, offset}) {
			last = period{name, offset}
			fmt.Fprintln(digest, at.Unix(), name, offset)
		}
		_, end := at.ZoneBounds()
		if end.IsZero() {
			break
		}
		if !end.After(at) { // ZoneBounds can end a leap year a day early.
			end = at.Add(24 * time.Hour)
		}
		at = end
	}
	return fmt.Sprintf("%s%x", rulesMark, digest.Sum64())
}
