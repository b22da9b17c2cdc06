package demo

import (
	"cmp"
	"context"
	"time"

	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
	"github.com/goka/goka/internal/wait"
)

// RunApp runs an app until no stage has anything left to handle.
func (c *Cluster) RunApp(ctx context.Context, app *flow.App) error {
	p, err := flow.NewProcessor(c.Brokers, app, c.With()...)
	if err != nil {
		return err
	}
	whole, _ := topology.Of(app) // which NewProcessor has checked
	return during(ctx, p.Run, func(ctx context.Context) error {
		err := p.WaitReady(ctx)
		for lags := true; lags && err == nil; {
			lags, err = c.lags(ctx, whole, kafka.NewGroup(whole.Group, c.admin))
			err = cmp.Or(err, wait.Sleep(ctx, 50*time.Millisecond))
		}
		return err
	})
}

// lags reads the commits first. All that their transactions have sent on then lies below the ends.
func (c *Cluster) lags(ctx context.Context, app *topology.Topology, group *kafka.Group) (bool, error) {
	var commits []record.Commit
	err := c.admin.Persist(ctx, func() (err error) {
		commits, err = group.LatestCommits(ctx)
		return err
	})
	committed := map[kafka.Partition]int64{}
	for _, commit := range commits {
		committed[kafka.Partition{Topic: commit.Topic, Number: commit.Partition}] = commit.Offset
	}
	for _, n := range app.Nodes {
		for _, topic := range n.InputNames() {
			if _, isRead := committed[kafka.Partition{Topic: topic}]; !isRead && n.Table != nil { // a chained stage has no inbox
				continue
			}
			ends, endsErr := c.ends(ctx, topic)
			for number, end := range ends {
				if committed[kafka.Partition{Topic: topic, Number: int32(number)}] < end {
					return true, err
				}
			}
			err = cmp.Or(err, endsErr)
		}
	}
	return false, err
}
