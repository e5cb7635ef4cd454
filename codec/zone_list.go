package codec

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"time"
)

// A zone list follows a value whose times went through a format that keeps only
// their offsets. It is a JSON object from zone ids to the times in that zone:
//
//	{"Europe/Lisbon":["2025-07-01T09:00:00+01:00"],"UTC":["0001-01-01T00:00:00Z"]}
//
// Times are found by their text, as a marshaler may rebuild a value in any order.
type zoneList map[string][]string

func timeText(t time.Time) string { return t.Format(time.RFC3339Nano) }

func (s *structural[V]) listZones(value V) (data []byte, err error) {
	list, ids := zoneList{}, map[string]string{}
	s.rewrite(value, func(t time.Time) time.Time {
		id, unnamed := zoneID(t)
		text := timeText(t)
		switch known, seen := ids[text]; {
		case unnamed != nil:
			err = cmp.Or(err, unnamed)
		case !seen:
			ids[text], list[id] = id, append(list[id], text)
		case known != id:
			err = cmp.Or[error](err, &ValueError{Problem: "holds one time in two zones, which JSON and marshalers write alike: " +
				"use one zone, or codec.Default without a marshaler"})
		}
		return t
	})
	if err != nil {
		return nil, err
	}
	for _, texts := range list {
		slices.Sort(texts)
	}
	return json.Marshal(list)
}

var errUnlistedTime = errors.New("a time came back with another offset than it was stored with")

func (s *structural[V]) restoreZones(value *V, data []byte) error {
	var list zoneList
	err := json.Unmarshal(data, &list)
	ids := map[string]string{}
	for id, texts := range list {
		for _, text := range texts {
			ids[text] = id
		}
	}
	*value = s.rewrite(*value, func(t time.Time) time.Time {
		id, listed := ids[timeText(t)]
		if !listed {
			err = cmp.Or(err, errUnlistedTime)
			return t
		}
		t, unknown := inZone(t, id, offsetOf(t))
		err = cmp.Or(err, unknown)
		return t
	})
	return err
}
