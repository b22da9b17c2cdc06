package flow

import (
	"errors"
	"time"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/window"
)

// What the stages keep and send each other are rows of fields. These are stored formats, and docs/formats.md lists them.
// They hold the user's values as bytes, nil for a missing one, so a value is decoded only when a function needs it.

var errMalformed = errors.New("flow: the value was not written by this kind of stage")

func finish(r *record.Reader) error {
	if rest, ok := r.Rest(); !ok || len(rest) > 0 {
		return errMalformed
	}
	return nil
}

// roomFor returns a buffer for some bytes and the lengths of a few fields.
func roomFor(bytes int) []byte { return make([]byte, 0, bytes+16) }

// A change has a row before and after.
type change struct{ before, after []byte }

func (c change) encode() []byte {
	return record.AppendOptional(record.AppendOptional(roomFor(len(c.before)+len(c.after)), c.before), c.after)
}

func parseChange(data []byte) (change, error) {
	r := record.NewReader(data)
	c := change{r.Optional(), r.Optional()}
	return c, finish(&r)
}

// A keyedRow is a row with the key of its group or of its partner in another table. As an
// answer in a join by foreign key it is a right row with its own key, and the row may be missing.
type keyedRow struct {
	key string
	row []byte
}

func (k keyedRow) encode() []byte {
	return record.AppendOptional(record.AppendPresent(roomFor(len(k.key)+len(k.row)), k.key), k.row)
}

func parseAnswer(data []byte) (keyedRow, error) {
	r := record.NewReader(data)
	k := keyedRow{string(r.Present()), r.Optional()}
	return k, finish(&r)
}

func parseKeyedRow(data []byte) (keyedRow, error) {
	k, err := parseAnswer(data)
	if k.row == nil {
		err = errMalformed
	}
	return k, err
}

func (q request) encode() []byte {
	return record.AppendPresent(record.AppendPresent(roomFor(len(q.leftKey)), []byte{byte(q.kind)}), q.leftKey)
}

func parseRequest(data []byte) (request, error) {
	r := record.NewReader(data)
	q := request{requestKind(r.Sized(1)[0]), string(r.Present())}
	return q, finish(&r)
}

func (p publication) encode() []byte {
	var next, again []byte
	if p.next != nil {
		next = []byte(*p.next)
	}
	if p.again {
		again = []byte{}
	}
	data := roomFor(len(p.row) + len(next) + p.fewBytes())
	for _, field := range [][]byte{p.row, next, again} {
		data = record.AppendOptional(data, field)
	}
	for _, key := range p.few {
		data = record.AppendPresent(data, key)
	}
	return data
}

func parsePublication(data []byte) (publication, error) {
	r := record.NewReader(data)
	p := publication{row: r.Optional()}
	if next := r.Optional(); next != nil {
		p.next = new(string(next))
	}
	p.again = r.Optional() != nil
	for r.More() {
		p.few = append(p.few, string(r.Present()))
	}
	return p, finish(&r)
}

func (v version) encode() []byte {
	var forgotten []byte
	if v.forgotten {
		forgotten = []byte{}
	}
	return record.AppendOptional(record.AppendOptional(roomFor(len(v.row)), v.row), forgotten)
}

// parseVersion leaves its end, which is the entry's key.
func parseVersion(data []byte) (version, error) {
	r := record.NewReader(data)
	v := version{row: r.Optional(), forgotten: r.Optional() != nil}
	return v, finish(&r)
}

// A dated event waits for its partners in a join of streams.
type dated struct {
	at      time.Time
	encoded []byte
	value   any // nil unless the event has just arrived
}

type datedCodec struct{}

func (datedCodec) Encode(d dated) ([]byte, error) {
	return record.AppendPresent(record.AppendTime(roomFor(len(d.encoded)), d.at), d.encoded), nil
}

// Decode shares the memory of data, which is the join's own copy.
func (datedCodec) Decode(data []byte) (dated, error) {
	r := record.NewReader(data)
	d := dated{at: r.Time(), encoded: r.Present()}
	return d, finish(&r)
}

func encodeResult(aggregate []byte, span window.Span, replaces []window.Span) []byte {
	const spanBytes = 18
	appendSpan := func(b []byte, s window.Span) []byte { return record.AppendTime(record.AppendTime(b, s.Start), s.End) }
	data := appendSpan(record.AppendPresent(roomFor(len(aggregate)+spanBytes), aggregate), span)
	for _, replaced := range replaces {
		data = appendSpan(data, replaced)
	}
	return data
}

func parseResult(data []byte) (aggregate []byte, span window.Span, replaces []window.Span, err error) {
	r := record.NewReader(data)
	aggregate, span = r.Present(), window.Span{Start: r.Time(), End: r.Time()}
	for r.More() {
		replaces = append(replaces, window.Span{Start: r.Time(), End: r.Time()})
	}
	return aggregate, span, replaces, finish(&r)
}
