package nexmark_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/examples/nexmark/queries"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/internal/kafkatest"
)

func TestEachQueryAgreesWithABatch(t *testing.T) {
	for _, q := range queries.All {
		for seed := range uint64(2) {
			t.Run(fmt.Sprintf("%s/seed=%d", q.Name, seed), func(t *testing.T) {
				t.Parallel()
				events := awkwardEvents(seed, 20)
				in, out := goka.NewStream("events", codec.Bytes()), goka.NewStream("rows", codec.Bytes())
				tt := gokatest.New(t, gokatest.WithPartitions(int32(1+2*seed)), gokatest.WithShuffledDelivery(seed))
				gokatest.StartApp(tt, q.App("nexmark", in.Name(), out.Name()))

				// The queries ignore these keys, which only spread the events over the partitions.
				const keys = 16
				var messages []goka.Message
				for i, e := range events {
					messages = append(messages, in.Message(fmt.Sprint(i%keys), encode(t, e)))
				}
				for key := range keys {
					messages = append(messages, in.Message(fmt.Sprint(key), endOf(events)))
				}
				tt.Send(messages...)
				tt.Advance(time.Second)

				var values [][]byte
				if q.Table {
					values = slices.Collect(maps.Values(gokatest.Values(tt, out)))
				} else {
					for _, r := range gokatest.Records(tt, out) {
						values = append(values, r.Value)
					}
				}
				var got []string
				for _, v := range values {
					rows, err := q.Rows(v)
					kafkatest.Must(t, err)
					got = append(got, rows...)
				}
				sameRows(t, q, got, q.Answer(events))
			})
		}
	}
}
