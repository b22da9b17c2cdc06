// Package lossless keeps what a Go type cannot hold of a JSON value: the fields
// that its structs lack, which are called unknown, and the numbers that a float64 would round.
package lossless

// A Keeper is a codec whose Decode passes over unknown fields, and which can put them back.
type Keeper interface {
	HasUnknownFields(stored []byte) bool

	// KeepUnknownFields adds those of stored to updated, which encodes a value that was made from it.
	KeepUnknownFields(stored, updated []byte) ([]byte, error)
}

// HasUnknownFields asks a codec, if that is a [Keeper].
func HasUnknownFields(codec any, stored []byte) bool {
	keeper, keeps := codec.(Keeper)
	return keeps && keeper.HasUnknownFields(stored)
}

// KeepUnknownFields returns updated as it is unless the codec is a [Keeper].
func KeepUnknownFields(codec any, stored, updated []byte) ([]byte, error) {
	if keeper, keeps := codec.(Keeper); keeps && stored != nil {
		return keeper.KeepUnknownFields(stored, updated)
	}
	return updated, nil
}
