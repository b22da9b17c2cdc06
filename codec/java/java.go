// Package java has codecs that agree with the serializers of Kafka's Java client.
package java

import (
	"encoding/binary"
	"fmt"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/versioned"
)

// Long returns a codec for eight big-endian bytes, as LongSerializer writes them.
func Long() codec.Codec[int64] { return long{} }

type long struct{}

func (long) Encode(v int64) ([]byte, error) {
	return binary.BigEndian.AppendUint64(nil, uint64(v)), nil
}

func (long) Decode(data []byte) (int64, error) {
	if err := versioned.Refuse(data); err != nil {
		return 0, err
	}
	if len(data) != 8 {
		return 0, fmt.Errorf("a Java long has 8 bytes, and this has %d", len(data))
	}
	return int64(binary.BigEndian.Uint64(data)), nil
}
