package record

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strconv"
)

// maxUnpacked is how many events are unpacked at once. As records they take many times the memory.
const maxUnpacked = 256

var errMalformedPack = errors.New("the pack of events is malformed")

// An Unpacker turns a batch of an inbox into events, a piece at a time. A record that is no pack is one event.
type Unpacker struct {
	batch      Batch
	open       packReader // of the batch's first record
	fromOffset int64
	fromIndex  int32
}

// Unpack leaves out the events of the pack at an offset that come before an index.
func Unpack(batch Batch, offset int64, index int32) Unpacker {
	return Unpacker{batch: batch, fromOffset: offset, fromIndex: index}
}

// Next returns the zero batch once nothing is left. Otherwise the piece has some events, and its Next does not
// pass a pack of which more are to come. A pack that cannot be read comes as one record, with the index [Unreadable].
func (u *Unpacker) Next() Batch {
	records := u.batch.Records
	if len(records) == 0 {
		return Batch{}
	}
	if u.open.left == 0 {
		plain := slices.IndexFunc(records, func(r Record) bool { return FindHeader(r.Headers, PackHeader) != nil })
		switch {
		case plain < 0:
			return u.finish(records, len(records))
		case plain > 0:
			return u.finish(records[:plain], plain)
		case u.begin(&records[0]) != nil:
			records[0].Index = Unreadable
			return u.finish(records[:1], 1)
		}
	}
	events := make([]Record, min(u.open.left, maxUnpacked))
	for i := range events {
		u.open.read(&events[i])
	}
	if u.open.left > 0 {
		return Batch{events, records[0].Offset}
	}
	return u.finish(events, 1)
}

func (u *Unpacker) begin(pack *Record) (err error) {
	if err := CheckPack(pack); err != nil {
		return err
	}
	open, _ := openPack(pack)
	if pack.Offset == u.fromOffset {
		if u.fromIndex >= open.left {
			return errMalformedPack
		}
		for range u.fromIndex {
			open.read(new(Record))
		}
	}
	u.open = open
	return nil
}

// finish returns the last events of the batch's first records, and drops those.
func (u *Unpacker) finish(events []Record, records int) Batch {
	piece := Batch{events, events[len(events)-1].Offset + 1}
	if u.batch.Records = u.batch.Records[records:]; len(u.batch.Records) == 0 {
		piece.Next, *u = u.batch.Next, Unpacker{}
	}
	return piece
}

// CheckPack returns an error unless all events of a pack can be read. None is handled otherwise.
func CheckPack(pack *Record) error {
	p, err := openPack(pack)
	for ; p.left > 0 && !p.fields.malformed; p.left-- {
		flags := p.readFlags()
		if flags&sameKey == 0 {
			p.fields.Optional()
		}
		if flags&sameHeaders == 0 {
			p.readHeaders(func(_, _ []byte) {})
		}
		p.fields.Optional()
	}
	if err == nil && !p.fields.complete() {
		return errMalformedPack
	}
	return err
}

// PackedEvents returns how many events a record of an inbox says that it holds.
func PackedEvents(r *Record) (count int32) {
	header := FindHeader(r.Headers, PackHeader)
	if header == nil {
		return 1
	}
	n, _ := strconv.ParseUint(string(header), 10, 31) // openPack refuses a wrong one
	return int32(n)
}

// EachEvent visits the events of what a [Pack] has returned. Each is valid until the next, and its bytes for good.
func EachEvent(taken *Outgoing, visit func(*Outgoing)) {
	p, err := openPack(&Record{Value: taken.Value, Headers: taken.Headers})
	if err != nil { // it is a single event
		visit(taken)
		return
	}
	p.lendsKeys = true
	out, r := Outgoing{Topic: taken.Topic, Partition: taken.Partition}, Record{}
	for p.left > 0 {
		p.read(&r)
		out.Key, out.Value, out.Headers, out.Timestamp = r.Key, r.Value, r.Headers, r.Timestamp
		visit(&out)
	}
}

type packReader struct {
	fields  Reader
	offset  int64
	index   int32
	left    int32
	ms      int64
	key     []byte
	headers []Header

	lendsKeys bool
}

func openPack(pack *Record) (packReader, error) {
	count := PackedEvents(pack)
	switch {
	case len(pack.Value) > 0 && pack.Value[0] != packVersion:
		return packReader{}, UnknownVersion("pack of events", int(pack.Value[0]), packVersion)
	case len(pack.Value) == 0 || count < 2:
		return packReader{}, errMalformedPack
	}
	return packReader{fields: NewReader(pack.Value[1:]), offset: pack.Offset, left: count}, nil
}

// readFlags also takes the event's time, which follows them.
func (p *packReader) readFlags() int64 {
	flags := p.fields.Number()
	if p.ms += p.fields.SignedNumber(); flags > knownEventFlags || p.ms < 0 || p.ms > math.MaxInt64/2 {
		p.fields.fail()
	}
	return flags
}

func (p *packReader) readHeaders(visit func(key, value []byte)) {
	const leastHeaderBytes = 2
	for range p.fields.Count(leastHeaderBytes) {
		visit(p.fields.Field(), p.fields.Optional())
	}
}

// read copies the key and the headers, which a handler may keep. The value shares the pack's memory.
func (p *packReader) read(event *Record) {
	flags := p.readFlags()
	if flags&sameKey == 0 {
		if p.key = p.fields.Optional(); !p.lendsKeys {
			p.key = slices.Clip(bytes.Clone(p.key))
		}
	}
	if flags&sameHeaders == 0 {
		p.headers = nil
		p.readHeaders(func(key, value []byte) { p.headers = append(p.headers, Header{string(key), bytes.Clone(value)}) })
	}
	event.Key, event.Value, event.Headers = p.key, p.fields.Optional(), slices.Clip(p.headers)
	event.Offset, event.Index, event.Timestamp = p.offset, p.index, Time(p.ms)
	p.index, p.left = p.index+1, p.left-1
	event.Continued = p.left > 0
}
