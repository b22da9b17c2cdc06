package simulation

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/goka/goka/internal/record"
)

// A link takes a process's writes to one partition, in order.
type link struct {
	process *process
	log     *log
	queue   []write
	busy    bool
	heldAt  string // a script can stop it at the first record with this key
}

type write struct {
	log    *log
	record record.Record
	ack    record.Acker // nil once its failure has been reported
}

func (w *world) newWrite(r *record.Outgoing, ack record.Acker) write {
	headers := slices.Clone(r.Headers)
	for i := range headers {
		headers[i].Value = bytes.Clone(headers[i].Value)
	}
	return write{w.topics[r.Topic][r.Partition], record.Record{Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value), Headers: headers, Timestamp: r.Timestamp}, ack}
}

// Write implements [engine.Writer] for the default mode.
func (p *process) Write(ctx context.Context, r *record.Outgoing, ack record.Acker) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	w := p.world
	if w.oneIn(30) {
		w.after(w.between(0, 20*time.Millisecond), p.disturb)
	}
	sent, lost := w.newWrite(r, ack), w.strikes(lostWrite)
	if lost || w.strikes(timedOutWrite) {
		sent.ack = nil
		p.after(w.latency(), func() { ack.Ack(record.NoOffset, errTimeout) })
	}
	if !lost {
		l := p.linkTo(sent.log)
		l.queue = append(l.queue, sent)
		l.send()
	}
	return nil
}

func (p *process) linkTo(to *log) *link {
	for _, l := range p.links {
		if l.log == to {
			return l
		}
	}
	p.links = append(p.links, &link{process: p, log: to})
	return p.links[len(p.links)-1]
}

func (l *link) send() {
	if l.busy || len(l.free()) == 0 {
		return
	}
	p := l.process
	l.busy = true
	p.after(max(p.world.latency(), p.cutOffUntil.Sub(p.world.now)), func() {
		count, answerTime := p.world.some(len(l.free())), p.world.latency()
		for _, sent := range l.queue[:count] {
			offset := l.log.append(sent.record)
			if sent.ack != nil {
				p.after(answerTime, func() { sent.ack.Ack(offset, nil) })
			}
		}
		l.queue, l.busy = l.queue[count:], false
		l.send()
	})
}

func (l *link) free() []write {
	if held := slices.IndexFunc(l.queue, func(w write) bool { return string(w.record.Key) == l.heldAt }); held >= 0 {
		return l.queue[:held]
	}
	return l.queue
}

// cut follows the end of the process. Some of its writes may have left it, and can take long to arrive.
func (l *link) cut() {
	p, w := l.process, l.process.world
	if len(l.queue) == 0 || !w.oneIn(2) {
		return
	}
	left := l.queue[:w.some(len(l.queue))]
	w.after(w.between(0, anyOf(w, 10*time.Millisecond, 2*sessionTimeout)), func() {
		for _, sent := range left {
			if p.deployment == p.group.deployment {
				l.log.append(sent.record)
			}
		}
	})
}
