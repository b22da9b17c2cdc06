package registry

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/confluentinc/confluent-kafka-go/v2/schemaregistry/serde"
)

// checkFrame refuses a schema id that is cut short, and a count of message
// indexes that is false. Other faults are left to the deserializer.
func checkFrame(data []byte, isProtobuf bool) error {
	if len(data) == 0 {
		return errors.New("the value is empty, and has no schema id")
	}
	var idBytes int
	switch data[0] {
	case serde.MagicByteV0:
		idBytes = 4
	case serde.MagicByteV1:
		idBytes = 16
	default:
		return nil
	}
	if len(data) < 1+idBytes {
		return fmt.Errorf("the value has %d bytes, too few for a schema id", len(data))
	}
	body := data[1+idBytes:]
	if count, _ := binary.Varint(body); isProtobuf && count > int64(len(body)) {
		return fmt.Errorf("the value is not Protocol Buffers: it claims %d message indexes in %d bytes", count, len(body))
	}
	return nil
}
