package collections

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"time"
)

// A Type says what a collection is, and so how its keys are to be read. It is stored.
type Type byte

// The types.
const (
	StringMap Type = iota + 1
	Int64Map
	TimeMap
	List
)

func (t Type) String() string {
	names := map[Type]string{StringMap: "map by string", Int64Map: "map by int64", TimeMap: "map by time", List: "list"}
	if name, known := names[t]; known {
		return name
	}
	return fmt.Sprint("collection of type ", byte(t))
}

// FormatKey returns an entry's key as people read it.
func (t Type) FormatKey(key string) string {
	switch t {
	case Int64Map, List:
		return strconv.FormatInt(KeyInt64(key), 10)
	case TimeMap:
		return KeyTime(key).Format(time.RFC3339Nano)
	default:
		return key
	}
}

const int64KeyBytes = 8

// Int64Key returns bytes that sort as the numbers do.
func Int64Key(n int64) string {
	var key [int64KeyBytes]byte
	binary.BigEndian.PutUint64(key[:], uint64(n)^1<<63)
	return string(key[:])
}

// KeyInt64 returns the number that a key starts with.
func KeyInt64(key string) int64 {
	var padded [int64KeyBytes]byte
	copy(padded[:], key)
	return int64(binary.BigEndian.Uint64(padded[:]) ^ 1<<63)
}

// TimeKey keeps the instant to the nanosecond, and drops the location.
func TimeKey(t time.Time) string {
	return string(binary.BigEndian.AppendUint32([]byte(Int64Key(t.Unix())), uint32(t.Nanosecond())))
}

// KeyTime is the reverse of TimeKey, in UTC.
func KeyTime(key string) time.Time {
	var nanoseconds [4]byte
	copy(nanoseconds[:], key[min(int64KeyBytes, len(key)):])
	return time.Unix(KeyInt64(key), int64(binary.BigEndian.Uint32(nanoseconds[:]))).UTC()
}
