// Package protobuf is a codec for Protocol Buffers.
package protobuf

import (
	"google.golang.org/protobuf/proto"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/versioned"
)

// New returns a codec for a generated message type, such as *pb.Order. As
// state, the value of a new key is a nil pointer.
func New[M proto.Message]() codec.Codec[M] { return messages[M]{} }

type messages[M proto.Message] struct{}

// Equal messages give equal bytes, so that they can serve as keys.
func (messages[M]) Encode(m M) ([]byte, error) {
	return proto.MarshalOptions{Deterministic: true}.Marshal(m)
}

func (messages[M]) Decode(data []byte) (M, error) {
	var zero M
	if err := versioned.Refuse(data); err != nil {
		return zero, err
	}
	m := zero.ProtoReflect().New().Interface().(M)
	return m, proto.Unmarshal(data, m)
}
