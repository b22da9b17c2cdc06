package record

// A Room is how far the senders of a table with timers may run ahead of its watermark, all
// together: by some event time, and beyond that by some messages. The zero Room is an unknown one.
type Room struct {
	Millis   int64 `json:"millis,omitzero"`
	Messages int64 `json:"messages"`
}

// DefaultRoom is for timers whose handler does not say how much a key can hold.
var DefaultRoom = Room{Millis: 3_600_000, Messages: 512}

// EndlessRoom is for timers that hold no more when the senders run ahead. Those are not paced.
var EndlessRoom = Room{Millis: Never, Messages: Never}

// Within returns what fits in both rooms. An unknown one has no say.
func (r Room) Within(other Room) Room {
	switch {
	case r == Room{}:
		return other
	case other == Room{}:
		return r
	}
	return Room{min(r.Millis, other.Millis), min(r.Messages, other.Messages)}
}

// A Lead is what one partition of a sender has used of the rooms that it sends to.
type Lead struct {
	First  int64   `json:"first,omitzero"`  // the event time of its first message
	Beyond []int64 `json:"beyond,omitzero"` // for each room, the messages that it has sent beyond that one's time
	Paused bool    `json:"paused,omitzero"`
}
