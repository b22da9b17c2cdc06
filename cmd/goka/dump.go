package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
)

type dump struct {
	table string
	key   *string // nil for all

	encoder *json.Encoder
	printed bool
}

// A line is one key of a dump, or one entry of a key's collections. encoding/json writes byte slices as base64.
type line struct {
	Partition   int32       `json:"partition"`
	Key         *string     `json:"key,omitzero"`
	KeyBase64   []byte      `json:"keyBase64,omitzero"`
	Collection  string      `json:"collection,omitzero"`
	Entry       *string     `json:"entry,omitzero"`
	EntryBase64 []byte      `json:"entryBase64,omitzero"`
	Value       *string     `json:"value,omitzero"`
	ValueBase64 []byte      `json:"valueBase64,omitzero"`
	Expires     string      `json:"expires,omitzero"`
	Timers      []timerLine `json:"timers,omitzero"`
}

type timerLine struct {
	Name       *string `json:"name,omitzero"`
	NameBase64 []byte  `json:"nameBase64,omitzero"`
	Clock      string  `json:"clock"`
	Due        string  `json:"due"`
}

var clockNames = [record.Clocks]string{record.WallClock: "wall", record.EventClock: "event"}

func (*dump) declare(*flag.FlagSet) {}

func (d *dump) accept(args []string) (string, error) {
	if len(args) < 1 || len(args) > 2 || args[0] == "" {
		return "", fmt.Errorf("want a TABLE and at most one KEY, but got %q", args)
	}
	d.table = args[0]
	if len(args) == 2 {
		d.key = &args[1]
	}
	return "", nil
}

func (d *dump) run(ctx context.Context, c *cluster) error {
	table, err := c.wholeTable(ctx, d.table)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(c.results, 64<<10)
	d.encoder = json.NewEncoder(out)
	d.encoder.SetEscapeHTML(false)
	err = c.withSnapshot(ctx, table, func(s *snapshot) error {
		all, err := s.restoreWhole(ctx)
		if err != nil {
			return err
		}
		return d.print(ctx, s, all)
	})
	if err = cmp.Or(err, out.Flush()); err == nil && d.key != nil && !d.printed {
		return fmt.Errorf("table %s has no key %q", d.table, *d.key)
	}
	return err
}

// print goes by the rule of views where a key has rows in several partitions.
func (d *dump) print(ctx context.Context, s *snapshot, all localstore.Partitions) error {
	sample, err := all.Sample(s.table.Partitions)
	if err != nil {
		return err
	}
	partitioner := sample.Partitioners(record.Murmur2)[0] // the topic does not name its own
	current := func(key string) (localstore.Row, error) {
		home, _ := partitioner.Partition([]byte(key), s.table.Partitions)
		return all.Current(key, home)
	}
	if d.key != nil {
		row, err := current(*d.key)
		if err != nil {
			return err
		}
		return d.printKey(s, row.Partition, row.Change)
	}
	if err := s.dropOutdated(ctx, all, current); err != nil {
		return err
	}
	for _, partition := range s.table.Numbers() {
		if err := s.eachRow(ctx, partition, func(row record.Change) error { return d.printKey(s, partition, row) }); err != nil {
			return err
		}
	}
	return nil
}

func (d *dump) printKey(s *snapshot, partition int32, row record.Change) error {
	if err := d.printRow(partition, row); err != nil || row.Collections == nil {
		return err
	}
	set, err := s.partition(partition).Collections(row, nil)
	if err != nil {
		return err
	}
	l := line{Partition: partition}
	l.Key, l.KeyBase64 = textOrBytes(row.Key)
	for _, declared := range set.Declarations() {
		if collections.IsOwn(declared.Name) && !strings.HasPrefix(declared.Name, collections.PartOfValue) {
			continue
		}
		c, _ := set.Open(declared, time.Now().UnixMilli()) // it is of the type that the set has
		for key, value := range c.Scan(collections.All, false) {
			l.Collection = declared.Name
			l.Entry, l.EntryBase64 = textOrBytes(declared.Type.FormatKey(key))
			l.Value, l.ValueBase64 = textOrBytes(string(value))
			d.printed = true
			if err := d.encoder.Encode(l); err != nil {
				return err
			}
		}
	}
	return set.Err()
}

func (d *dump) printRow(partition int32, row record.Change) error {
	metadata, err := record.ParseKeyMetadata(row.KeyMetadata)
	if err != nil {
		return fmt.Errorf("key %.100q of table %s: %w", row.Key, d.table, err)
	}
	value := row.Visible(time.Now)
	if value == nil && len(metadata.Timers) == 0 {
		return nil
	}
	l := line{Partition: partition}
	l.Key, l.KeyBase64 = textOrBytes(row.Key)
	if value != nil {
		l.Value, l.ValueBase64 = textOrBytes(string(value))
		l.Expires = timeText(metadata.Expires)
	}
	for _, timer := range metadata.Timers {
		t := timerLine{Clock: clockNames[timer.Clock], Due: timeText(timer.Due)}
		t.Name, t.NameBase64 = textOrBytes(timer.Name)
		l.Timers = append(l.Timers, t)
	}
	d.printed = true
	return d.encoder.Encode(l)
}

func textOrBytes(data string) (*string, []byte) {
	if utf8.ValidString(data) {
		return &data, nil
	}
	return nil, []byte(data)
}
