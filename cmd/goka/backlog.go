package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/goka/goka/internal/record"
)

// Once an input has grown, its unread messages lie where the old count or the new one has put them, and the group can
// read neither. So they are copied to a backlog, which the group handles before the input. The input is left as it is, for its other readers.

// backlogHeadroomBytes is for the headers that a message gains.
const backlogHeadroomBytes = 4 << 10

// A span is the unread part of one partition of an input, or of the backlog that an earlier move has left of it.
type span struct {
	topic     string
	partition int32
	from, to  int64
	epoch     uint64 // the highest before it, if the topic is another group's table
}

func (s span) isBacklog() bool { return record.TableOfBacklog(s.topic) != "" }

// eachUnread visits the messages that the group would handle.
func (m *move) eachUnread(ctx context.Context, spans []span, visit func(span, *record.Record) error) error {
	for _, s := range spans {
		table, ahead := record.TableInput{Epoch: s.epoch}, m.ahead[s.partition]
		err := m.cluster.read(ctx, s.topic, s.partition, s.from, s.to, func(batch record.Batch) error {
			for i := range batch.Records {
				r := &batch.Records[i]
				admitted, malformed := table.Admit(r)
				isStale := !admitted && malformed == nil && !s.isBacklog()
				if r.Offset >= s.to || isStale || record.AsInput(r) == nil || ahead.includes(s.topic, r) {
					continue
				}
				if err := visit(s, r); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// anyUnread reports whether one of those messages matches.
func (m *move) anyUnread(ctx context.Context, spans []span, matches func(span, *record.Record) bool) (bool, error) {
	found := errors.New("a message matches")
	err := m.eachUnread(ctx, spans, func(s span, r *record.Record) error {
		if matches(s, r) {
			return found
		}
		return nil
	})
	if errors.Is(err, found) {
		return true, nil
	}
	return false, err
}

func (m *move) isMisplaced(s span, r *record.Record) bool {
	return !m.partitioner.Allows(r.Key, s.partition, m.to)
}

// makeBacklogs takes all that is unread up to the inputs' present ends.
func (m *move) makeBacklogs(ctx context.Context, table topicSpec) error {
	m.backlogs = map[string]string{}
	for i, in := range m.inputs {
		unread, err := m.anyUnread(ctx, in.unread, func(span, *record.Record) bool { return true })
		m.waiting = m.waiting || unread
		if err == nil && unread && !in.rekeyed {
			m.backlogs[in.Name] = record.BacklogName(table.Name, m.epoch+1, i)
			err = m.makeBacklog(ctx, in, table)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// A key's messages have these turns, by the count that has placed them. No producer goes back to a lower one.
const (
	byOldCount = iota
	byOtherCount
	byNewCount
	turns
)

func (m *move) turnOf(s span, r *record.Record) int {
	switch {
	case s.isBacklog() || m.from < m.to && m.partitioner.Allows(r.Key, s.partition, m.from):
		return byOldCount
	case m.isMisplaced(s, r):
		return byOtherCount
	}
	return byNewCount
}

// makeBacklog keeps the order in which each producer has sent a key's messages.
func (m *move) makeBacklog(ctx context.Context, in input, spec topicSpec) error {
	ofInput, err := m.cluster.settings(ctx, in.Name)
	if err != nil {
		return err
	}
	spec.Name, spec.Settings = m.backlogs[in.Name], maps.Clone(spec.Settings)
	maps.Copy(spec.Settings, map[string]string{
		"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1",
		"max.message.bytes": strconv.Itoa(min(ofInput.MaxBatchBytes()+backlogHeadroomBytes, math.MaxInt32)),
	})
	if _, err := m.cluster.recreate(ctx, spec); err != nil {
		return err
	}
	settings, err := m.cluster.settings(ctx, spec.Name)
	if err != nil {
		return err
	}
	var offsets int64
	for _, s := range in.unread {
		offsets += s.to - s.from
	}
	times := settings.TimeLimits()
	return m.cluster.fill(ctx, spec.Name, "messages", offsets, func(write func(*record.Outgoing) error) error {
		for turn := range turns {
			err := m.eachUnread(ctx, in.unread, func(s span, r *record.Record) error {
				if m.turnOf(s, r) != turn {
					return nil
				}
				out := m.moved(s, r)
				times.Fit(&out, time.Now)
				return write(&out)
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// moved returns a message for its key's new partition, with the watermark of the old one.
func (m *move) moved(s span, r *record.Record) record.Outgoing {
	r.RestoreTimestamp()
	out := record.Outgoing{Partition: s.partition, Key: r.Key, Value: r.Value, Timestamp: time.UnixMilli(r.TimestampMillis())}
	out.Headers = slices.DeleteFunc(slices.Clone(r.Headers), func(h record.Header) bool { return h.Key == record.WatermarkHeader })
	home, keyed := m.partitioner.Partition(r.Key, m.to)
	if !keyed {
		return out
	}
	formerHome, _ := m.partitioner.Partition(r.Key, m.from)
	watermark := max(m.watermarks[formerHome], m.ahead[formerHome].watermarkOf(r.Key))
	if s.isBacklog() {
		watermark = max(watermark, r.FormerWatermark())
	}
	if out.Partition = home; watermark > slices.Min(m.watermarks) {
		out.Headers = append(out.Headers, record.Header{Key: record.WatermarkHeader, Value: strconv.AppendInt(nil, watermark, 10)})
	}
	return out
}

// removeLeftovers deletes the stage and the backlogs that earlier moves of a table have left, but for those to keep.
func (c *cluster) removeLeftovers(ctx context.Context, table string, keep []string) error {
	names, err := ask(ctx, c, func() ([]string, error) { return c.admin.TopicNames(ctx) })
	if err != nil {
		return fmt.Errorf("look for the backlogs of table %s: %w", table, err)
	}
	return c.removeAll(ctx, slices.DeleteFunc(names, func(name string) bool {
		return name != record.StageName(table) && record.TableOfBacklog(name) != table || slices.Contains(keep, name)
	}))
}
