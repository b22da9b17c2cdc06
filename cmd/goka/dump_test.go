package main

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/record"
)

func TestDumpPrintsWhatARestoreWouldFind(t *testing.T) {
	t.Parallel()
	c := kafkatest.New(t)
	table := c.Create(c.Name("table"), 2, "cleanup.policy=compact")
	stamped := func(key string, value []byte, stamp record.Stamp) *kgo.Record {
		h := stamp.Headers()[0]
		return &kgo.Record{Topic: table, Key: []byte(key), Value: value, Headers: []kgo.RecordHeader{{Key: h.Key, Value: h.Value}}}
	}
	const past, future = 1000, 4102444800000
	timers := []record.Timer{{Name: "close", Clock: record.EventClock, Due: past}, {Name: "\xfe", Due: future}}
	with := func(n record.KeyMetadata) record.Stamp { return record.Stamp{Epoch: 2, KeyMetadata: n.Encode()} }
	absent := with(record.KeyMetadata{Timers: timers[:1]})
	absent.Absent = true

	aborting := c.Client(kgo.TransactionalID(c.Name("aborting")))
	kafkatest.Must(t, aborting.BeginTransaction(),
		aborting.ProduceSync(t.Context(), kafkatest.Record(table, 0, "aborted", "1")).FirstErr(),
		aborting.EndTransaction(t.Context(), kgo.TryAbort))
	c.Produce(
		stamped("goka-epoch-x", nil, record.Stamp{Epoch: 2, Claim: true}),
		stamped("<a>", []byte("old"), with(record.KeyMetadata{})),
		stamped("<a>", []byte("new"), with(record.KeyMetadata{Expires: future})),
		stamped("<a>", []byte("stale"), record.Stamp{Epoch: 1}),
		stamped("deleted", []byte("1"), with(record.KeyMetadata{})),
		stamped("deleted", nil, with(record.KeyMetadata{})),
		stamped("expired", []byte("1"), with(record.KeyMetadata{Expires: past})),
		stamped("waiting", []byte{}, absent),
		stamped("\xff\x00", []byte{0x80}, with(record.KeyMetadata{Timers: timers})),
		kafkatest.Record(table, 1, "", ""),
	)

	const closing = `{"name":"close","clock":"event","due":"1970-01-01T00:00:01.000Z"}`
	want := []string{
		`{"partition":0,"key":"<a>","value":"new","expires":"2100-01-01T00:00:00.000Z"}`,
		`{"partition":0,"key":"waiting","timers":[` + closing + `]}`,
		`{"partition":0,"keyBase64":"/wA=","valueBase64":"gA==","timers":[` + closing + `,{"nameBase64":"/g==","clock":"wall","due":"2100-01-01T00:00:00.000Z"}]}`,
		`{"partition":1,"key":"","value":""}`,
	}
	p := kafkatest.Program(t, "dump", "-brokers", strings.Join(c.Brokers, ","), "-X", "client.id=operator", table).Launch()
	equal(t, "the exit code", p.ExitCode(), 0)
	equal(t, "the dump", p.Out.String(), strings.Join(want, "\n")+"\n")

	out, err := try(t, c, nil, "dump", table, "\xff\x00")
	kafkatest.Must(t, err)
	equal(t, "one key", out, want[2]+"\n")
	_, err = try(t, c, nil, "dump", table, "expired")
	wantError(t, err, `has no key "expired"`)
	_, err = try(t, c, nil, "dump", c.Name("missing"))
	wantError(t, err, "no such topic")
}
