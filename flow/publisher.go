package flow

import (
	"iter"
	"slices"

	"github.com/goka/goka"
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

// An answer tells a left row of the right one with a key. row is nil if there is none.
type answer[R any] struct {
	key string
	row *R
}

// A publication is the state of a right key. A pass sends its row to all subscribers, piece by piece.
type publication[R any] struct {
	row       *R
	storedRow []byte   // is written back as it is, since it may have fields that R lacks
	few       []string // the subscribers, in order, unless they are in the map
	next      *string  // the subscriber that the pass goes on with; nil unless one is under way
	again     bool     // the row has changed during the pass. To start over at once could starve the last subscribers
}

// A publisher is the stage that keeps the right rows of a join by foreign key, and who refers to each.
type publisher[R any] struct {
	many     goka.Map[string, nothing] // the subscribers of a key that has, or has had, more than a few
	requests inbox[request]
	answers  inbox[answer[R]]
}

func addPublisher[R any](join *stage, rows *Table[R], answers inbox[answer[R]]) inbox[request] {
	stage := newHelperStage(join, "right", publicationCodec(rows.node.codec), "JoinForeign", rows.describe())
	p := publisher[R]{goka.NewMap[string]("subscribers", nothingCodec{}), newInbox(stage.stage, "requests", requestCodec()), answers}
	in := tableInbox(stage.stage, "in", rows)
	answers.writtenBy(in.input, p.requests.input)
	stage.addOutput(p.requests.stream) // but not as a sender, whose event time would wait for itself
	stage.graph.Keep(p.many)
	bind(stage, in, p.onRow)
	bind(stage, p.requests, p.onRequest)
	return p.requests
}

func (p publisher[R]) onRow(ctx *goka.Context[publication[R]], m message[R]) error {
	state := ctx.Value()
	if state.row == nil && m.deleted {
		return nil
	}
	state.row, state.storedRow, state.again = m.row(), nil, state.next != nil
	if state.again {
		ctx.SetValue(state)
		return nil
	}
	state.next = new("")
	return p.sendPiece(ctx, state, withValue(m, request{}))
}

func (p publisher[R]) onRequest(ctx *goka.Context[publication[R]], m message[request]) error {
	state := ctx.Value()
	switch m.value.kind {
	case subscribe:
		p.subscribe(ctx, state, m.value.leftKey)
		p.answers.send(ctx, message[answer[R]]{key: m.value.leftKey, at: m.at, value: answer[R]{m.key, state.row}})
	case unsubscribe:
		if i, found := slices.BinarySearch(state.few, m.value.leftKey); found {
			state.few = slices.Delete(state.few, i, i+1)
			state.store(ctx)
		} else {
			p.many.Of(ctx).Delete(m.value.leftKey)
		}
	case nextPiece:
		if watermark := ctx.Watermark(); watermark.After(m.at) { // it has not waited for the pass
			m.at = watermark
		}
		if state.next != nil {
			return p.sendPiece(ctx, state, m)
		}
	}
	return nil
}

func (p publisher[R]) subscribe(ctx *goka.Context[publication[R]], state publication[R], leftKey string) {
	if many := p.many.Of(ctx); many.Len() > 0 {
		if _, known := many.Get(leftKey); !known {
			many.Put(leftKey, nothing{})
		}
		return
	}
	i, known := slices.BinarySearch(state.few, leftKey)
	if known {
		return
	}
	state.few = slices.Insert(state.few, i, leftKey)
	bytes := len(state.few)
	for _, key := range state.few {
		bytes += len(key)
	}
	if bytes > maxFewBytes {
		for _, key := range state.few {
			p.many.Of(ctx).Put(key, nothing{})
		}
		state.few = nil
	}
	state.store(ctx)
}

// subscribers returns them in order, from one on.
func (p publisher[R]) subscribers(e goka.Event, state publication[R], from string) iter.Seq[string] {
	if len(state.few) > 0 {
		i, _ := slices.BinarySearch(state.few, from)
		return slices.Values(state.few[i:])
	}
	return func(yield func(string) bool) {
		p.many.Of(e).From(from)(func(key string, _ nothing) bool { return yield(key) })
	}
}

func (state publication[R]) store(ctx *goka.Context[publication[R]]) {
	if state.row == nil && state.next == nil && len(state.few) == 0 {
		ctx.Delete()
	} else {
		ctx.SetValue(state)
	}
}

// sendPiece goes on with the pass, and stores the state.
func (p publisher[R]) sendPiece(ctx *goka.Context[publication[R]], state publication[R], cause message[request]) error {
	reply := answer[R]{cause.key, state.row}
	encoded, err := p.answers.stream.Codec().Encode(reply)
	if err != nil {
		return err
	}
	answerBytes := len(encoded)
	for _, h := range ctx.Headers() { // which each answer carries
		answerBytes += len(h.Key) + len(h.Value)
	}
	from, sent, bytes := *state.next, 0, 0
	state.next = nil
	for leftKey := range p.subscribers(ctx, state, from) {
		if sent == maxPieceAnswers || bytes >= maxPieceBytes {
			state.next = &leftKey
			break
		}
		p.answers.send(ctx, message[answer[R]]{key: leftKey, at: cause.at, value: reply})
		sent, bytes = sent+1, bytes+len(leftKey)+answerBytes
	}
	if state.next == nil && state.again {
		state.next, state.again = new(""), false
	}
	if state.next != nil {
		p.requests.send(ctx, message[request]{key: cause.key, at: cause.at, value: request{kind: nextPiece}})
	}
	state.store(ctx)
	return nil
}
