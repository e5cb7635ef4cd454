package codec

import (
	"encoding/binary"
	"errors"
	"time"
)

// instant is the view of a time: big-endian Unix seconds (8 bytes), nanoseconds
// (4) and, unless it is in UTC, the offset in seconds (4). CBOR's own time
// formats and time.Time's marshalers each round or refuse some times.
type instant time.Time

const (
	utcInstantSize   = 12
	zonedInstantSize = 16
)

var errBadTime = errors.New("malformed time")

func (i *instant) MarshalBinary() ([]byte, error) {
	t := time.Time(*i)
	data := binary.BigEndian.AppendUint64(make([]byte, 0, zonedInstantSize), uint64(t.Unix()))
	data = binary.BigEndian.AppendUint32(data, uint32(t.Nanosecond()))
	if t.Location() == time.UTC {
		return data, nil
	}
	_, offset := t.Zone()
	return binary.BigEndian.AppendUint32(data, uint32(offset)), nil
}

func (i *instant) UnmarshalBinary(data []byte) error {
	if len(data) != utcInstantSize && len(data) != zonedInstantSize {
		return errBadTime
	}
	t := time.Unix(int64(binary.BigEndian.Uint64(data)), int64(binary.BigEndian.Uint32(data[8:])))
	if len(data) == utcInstantSize {
		*i = instant(t.UTC())
		return nil
	}
	offset := int(int32(binary.BigEndian.Uint32(data[utcInstantSize:])))
	if _, local := t.Zone(); local != offset {
		t = t.In(time.FixedZone("", offset))
	}
	*i = instant(t)
	return nil
}
