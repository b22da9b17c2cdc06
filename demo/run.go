package demo

import (
	"cmp"
	"context"
	"time"

	"github.com/goka/goka/internal/kafka"
	"github.com/goka/goka/internal/record"
)

// during calls use while a service runs, and then stops it.
func during(ctx context.Context, service, use func(context.Context) error) error {
	running, stop := context.WithCancel(ctx)
	result := make(chan error, 1)
	go func() {
		result <- service(running)
		stop()
	}()
	err := use(running)
	stop()
	return cmp.Or(<-result, err)
}

// RunUntilCaughtUp runs a service, such as a processor's Run, until its group has committed all of
// each topic in turn. So name a topic that the group itself writes after those that lead to it.
func (c *Cluster) RunUntilCaughtUp(ctx context.Context, service func(context.Context) error, group string, topics ...string) error {
	reader, err := kafka.NewFetcher(c.cfg, group, 0)
	if err != nil {
		return err
	}
	defer reader.Close()
	return during(ctx, service, func(ctx context.Context) error {
		for _, topic := range topics {
			ends, err := c.ends(ctx, topic)
			for p := 0; p < len(ends) && err == nil; {
				commits := []record.Commit{{Topic: topic, Partition: int32(p)}}
				err = c.admin.Persist(ctx, func() error { return reader.StableCommitted(ctx, commits) })
				if commits[0].Offset >= ends[p] {
					p++
				} else {
					time.Sleep(20 * time.Millisecond)
					err = cmp.Or(err, ctx.Err())
				}
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *Cluster) ends(ctx context.Context, topic string) (ends []int64, err error) {
	err = c.admin.Persist(ctx, func() error {
		found, err := c.admin.Await(ctx, topic)
		if err == nil {
			ends, err = c.admin.Ends(ctx, topic, found[topic].Numbers())
		}
		return err
	})
	return ends, err
}
