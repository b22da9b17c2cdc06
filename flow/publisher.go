package flow

import (
	"slices"
	"time"

	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/frame"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// A changed row is sent to its subscribers in pieces of at most these sizes, so that each fits a transaction.
const (
	maxPieceAnswers = 10_000
	maxPieceBytes   = 2 << 20
)

// maxFewBytes of subscribers stay in their right key's value, where they cost less than half of what they do in a map.
const maxFewBytes = 512

// A request is for the right side of a join by foreign key.
type request struct {
	kind    requestKind
	leftKey string
}

type requestKind byte

const (
	subscribe   requestKind = 's'
	unsubscribe requestKind = 'u'
	nextPiece   requestKind = 'n' // which the right side sends to itself
)

// A publication is the state of a right key. A pass sends its row to all subscribers, piece by piece.
type publication struct {
	row   []byte
	few   []string // the subscribers, in order, unless they are in the map
	next  *string  // the subscriber that the pass goes on with; nil unless one is under way
	again bool     // the row has changed during the pass. To start over at once could starve the last subscribers
}

func (p publication) fewBytes() int {
	bytes := len(p.few)
	for _, key := range p.few {
		bytes += len(key)
	}
	return bytes
}

func (p publication) store(f *frame.Frame) {
	if p.row == nil && p.next == nil && len(p.few) == 0 {
		f.Fail(f.Put(nil))
	} else {
		f.Fail(f.Put(p.encode()))
	}
}

// A publisher is the stage that keeps the right rows of a join by foreign key, and who refers to each.
type publisher struct {
	many              keptMap // the subscribers of a key that has, or has had, more than a few
	requests, answers inlet
}

func addPublisher(join *stage, rows *outlet, lefts, answers inlet) (requests inlet) {
	s := join.addHelper("right", "JoinForeign", rows.describeRows())
	s.gathers, s.sight = true, seesLatest
	in := s.takeTable("in", rows)
	requests = s.addInlet("requests", &format{description: "requests"})
	s.meeting = &keyMeeting{stage: s.name}
	answers.sentBy(edgesFrom(edge{key: topology.NewKey, fansOut: true}, in, requests)...)
	requests.sentBy(edge{sender: lefts.input, key: topology.NewKey}, edge{sender: requests.input, key: topology.NewKey, timeless: true})
	p := publisher{s.keepMap("subscribers"), requests, answers}
	in.bind(p.onRow)
	in.storedRow = func(f *frame.Frame) []byte {
		state, _ := parseState(f, parsePublication)
		return state.row
	}
	requests.bind(p.onRequest)
	return requests
}

func (p publisher) onRow(f *frame.Frame, m message) {
	state, ok := parseState(f, parsePublication)
	if !ok || state.row == nil && m.deleted {
		return
	}
	state.row, state.again = m.encoded, state.next != nil
	if state.again {
		state.store(f)
	} else {
		p.sendPiece(f, state, "", m.at)
	}
}

func (p publisher) onRequest(f *frame.Frame, m message) {
	q, err := parseRequest(m.encoded)
	state, ok := parseState(f, parsePublication)
	if !decoded(f, err) || !ok {
		return
	}
	switch q.kind {
	case subscribe:
		p.subscribe(f, state, q.leftKey)
		p.answers.sendBytes(f, q.leftKey, m.at, keyedRow{m.key, state.row}.encode())
	case unsubscribe:
		if i, found := slices.BinarySearch(state.few, q.leftKey); found {
			state.few = slices.Delete(state.few, i, i+1)
			state.store(f)
		} else {
			p.many.change(f, func(many collections.Collection) { many.Delete(q.leftKey) })
		}
	case nextPiece:
		if state.next != nil { // the watermark has not waited for the pass
			p.sendPiece(f, state, *state.next, record.Time(max(f.EventTime, f.Watermark)))
		}
	}
}

func (p publisher) subscribe(f *frame.Frame, state publication, leftKey string) {
	hasMany := false
	p.many.change(f, func(many collections.Collection) {
		if hasMany = many.Len() > 0; hasMany && many.Get(leftKey) == nil {
			many.Put(leftKey, nil, 0)
		}
	})
	i, known := slices.BinarySearch(state.few, leftKey)
	if hasMany || known {
		return
	}
	state.few = slices.Insert(state.few, i, leftKey)
	if state.fewBytes() > maxFewBytes {
		p.many.change(f, func(many collections.Collection) {
			for _, key := range state.few {
				many.Put(key, nil, 0)
			}
		})
		state.few = nil
	}
	state.store(f)
}

// eachSubscriber visits them in order, from one on, until visit returns false.
func (p publisher) eachSubscriber(f *frame.Frame, state publication, from string, visit func(leftKey string) bool) {
	if len(state.few) > 0 {
		i, _ := slices.BinarySearch(state.few, from)
		slices.Values(state.few[i:])(visit)
		return
	}
	p.many.read(f, func(many collections.Collection) {
		many.Scan(collections.Keys{From: from, Unbounded: true}, false)(func(key string, _ []byte) bool { return visit(key) })
	})
}

// sendPiece goes on with the pass from a subscriber, and stores the state.
func (p publisher) sendPiece(f *frame.Frame, state publication, from string, at time.Time) {
	answer := keyedRow{f.Key, state.row}.encode()
	answerBytes := len(answer)
	for _, h := range f.Record.Headers { // which each answer carries
		answerBytes += len(h.Key) + len(h.Value)
	}
	sent, bytes := 0, 0
	state.next = nil
	p.eachSubscriber(f, state, from, func(leftKey string) bool {
		if sent == maxPieceAnswers || bytes >= maxPieceBytes {
			state.next = new(leftKey)
			return false
		}
		p.answers.sendBytes(f, leftKey, at, answer)
		sent, bytes = sent+1, bytes+len(leftKey)+answerBytes
		return f.Err == nil
	})
	if state.next == nil && state.again {
		state.next, state.again = new(""), false
	}
	if state.next != nil {
		p.requests.sendBytes(f, f.Key, at, request{kind: nextPiece}.encode())
	}
	state.store(f)
}
