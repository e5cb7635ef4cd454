package codec

import (
	"encoding/binary"
	"errors"
	"time"
)

// instant is the view of a time: a byte string of big-endian Unix seconds (8
// bytes), nanoseconds (4) and, unless it is in UTC, the offset in seconds (4).
// CBOR's own time formats and time.Time's marshalers each round or refuse some
// times.
//
// The zone id goes in CBOR tags before the string, because a reader of this
// shape that knows no zone ids skips tags, and would refuse a longer string. The
// number of each tag is a byte of zoneTag plus a count, and then that many bytes
// of the id, padded to zoneTagRoom.
type instant time.Time

const (
	utcInstantSize   = 12
	zonedInstantSize = 16

	shortBytesHead = 0x40 // of a byte string, plus its length
	longTagHead    = 0xdb // of a tag with a number of 8 bytes
	zoneTag        = 0xf0
	zoneTagRoom    = 7
	zoneTagSize    = 2 + zoneTagRoom
)

var errBadTime = errors.New("malformed time")

func (i *instant) MarshalCBOR() ([]byte, error) {
	t := time.Time(*i)
	var id string
	if !impliesZone(t) {
		var err error
		if id, err = zoneID(t); err != nil {
			return nil, err
		}
	}
	size := zonedInstantSize
	if t.Location() == time.UTC {
		size = utcInstantSize
	}
	data := make([]byte, 0, (len(id)+zoneTagRoom-1)/zoneTagRoom*zoneTagSize+1+size)
	for id != "" {
		tag := [zoneTagSize]byte{longTagHead}
		n := copy(tag[2:], id)
		tag[1] = zoneTag + byte(n)
		data, id = append(data, tag[:]...), id[n:]
	}
	data = binary.BigEndian.AppendUint64(append(data, shortBytesHead+byte(size)), uint64(t.Unix()))
	data = binary.BigEndian.AppendUint32(data, uint32(t.Nanosecond()))
	if size == zonedInstantSize {
		data = binary.BigEndian.AppendUint32(data, uint32(offsetOf(t)))
	}
	return data, nil
}

// UnmarshalCBOR is given one well-formed item.
func (i *instant) UnmarshalCBOR(data []byte) (err error) {
	id := make([]byte, 0, maxZoneID)
	for ; data[0] == longTagHead; data = data[zoneTagSize:] {
		n := data[1] - zoneTag
		if n > zoneTagRoom {
			return errBadTime
		}
		id = append(id, data[2:2+n]...)
	}
	size, data := data[0]-shortBytesHead, data[1:]
	if size != zonedInstantSize && (size != utcInstantSize || len(id) > 0) {
		return errBadTime
	}
	t := time.Unix(int64(binary.BigEndian.Uint64(data)), int64(binary.BigEndian.Uint32(data[8:])))
	if size == utcInstantSize {
		*i = instant(t.UTC())
		return nil
	}
	switch offset := int(int32(binary.BigEndian.Uint32(data[utcInstantSize:]))); {
	case len(id) > 0:
		t, err = inZone(t, string(id), offset)
	case offsetOf(t) != offset:
		t = t.In(time.FixedZone("", offset))
	}
	*i = instant(t)
	return err
}
