package eventtime

import (
	"testing"
	"time"

	"github.com/goka/goka/internal/record"
)

// oneGroup is brokers whose topics have two partitions, with one record each.
type oneGroup []record.Commit

func (g oneGroup) Commits(string) ([]record.Commit, error) { return g, nil }

func (oneGroup) Ends(topics []string) (map[string][]int64, error) {
	ends := map[string][]int64{}
	for _, topic := range topics {
		ends[topic] = []int64{1, 1}
	}
	return ends, nil
}

func TestAnInputThatAWriterHasDroppedHoldsNoWatermarkBack(t *testing.T) {
	present := record.Metadata{Epoch: 2, Watermark: 2000}
	former := record.Metadata{Epoch: 1, Watermark: 1000}
	ofAnotherStage := record.Metadata{Epoch: 1, Watermark: 1000, Stage: record.Stage{Table: "other"}}
	announced := record.Metadata{AnnouncedBy: "member"}
	for name, c := range map[string]struct {
		other [2]record.Metadata
		want  int64
	}{
		"dropped":                 {[2]record.Metadata{former, former}, 2000},
		"added and taken back":    {[2]record.Metadata{former, announced}, 2000},
		"read by an old instance": {[2]record.Metadata{former, {Epoch: 2, Watermark: 1500}}, 1000},
		"being added":             {[2]record.Metadata{present, announced}, 0},
		"of another stage":        {[2]record.Metadata{ofAnotherStage, ofAnotherStage}, 1000},
		"reset":                   {[2]record.Metadata{}, 0},
	} {
		var commits oneGroup
		for topic, each := range map[string][2]record.Metadata{"kept": {present, present}, "other": c.other} {
			for partition, m := range each {
				commits = append(commits, record.Commit{Topic: topic, Partition: int32(partition), Metadata: m.Encode()})
			}
		}
		reading, err := NewWatcher("reader", []Watch{{Topic: "in", Senders: []Sender{{Kind: Group, Name: "writer"}}}}).Read(time.Now(), commits, false)
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := reading.report("in", 0); got.Slowest != c.want {
			t.Errorf("%s: the slowest sender is at %d, not %d", name, got.Slowest, c.want)
		}
	}
}
