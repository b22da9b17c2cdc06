package main

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/kafka"
)

// patience is how long a request is repeated. Someone is waiting for the answer.
const patience = 30 * time.Second

// A cluster is a command's connection to the brokers.
type cluster struct {
	console
	cfg     config.Config
	admin   *kafka.Admin
	fetcher *kafka.Fetcher

	groupName string
	group     *kafka.Group
}

// connect calls use with a connection, and closes that afterwards.
func connect(ctx context.Context, cfg config.Config, group string, out console, use func(context.Context, *cluster) error) (err error) {
	properties := cfg.Properties
	// A mere question about a table that is being replaced must not create it.
	properties["allow.auto.create.topics"] = "false"
	// Partitions are read in turn, and each waits for the last fetch of the one before.
	properties["fetch.wait.max.ms"] = cmp.Or(properties["fetch.wait.max.ms"], "10")
	cfg.OutageDeadline = patience
	level := slog.LevelError // failed requests say the rest
	if properties["debug"] != "" {
		level = slog.LevelDebug
	}
	cfg.Logger = slog.New(slog.NewTextHandler(out.progress, &slog.HandlerOptions{Level: level}))

	c := &cluster{console: out, cfg: cfg, groupName: group}
	if c.admin, err = kafka.NewAdmin(cfg, group); err != nil {
		return err
	}
	defer c.admin.Close()
	if c.fetcher, err = kafka.NewFetcher(cfg, cmp.Or(group, "goka-dump"), 0); err != nil {
		return err
	}
	defer c.fetcher.Close()
	c.group = kafka.NewGroup(group, c.admin)

	ctx, cancel := context.WithCancelCause(ctx)
	var fetching sync.WaitGroup
	fetching.Go(func() { cancel(c.fetcher.Run(ctx)) })
	defer fetching.Wait()
	defer cancel(nil)
	return use(ctx, c)
}

// ask repeats a request through failures that may pass.
func ask[T any](ctx context.Context, c *cluster, request func() (T, error)) (answer T, err error) {
	err = c.admin.Persist(ctx, func() error {
		answer, err = request()
		return err
	})
	return answer, err
}

// reach repeats requests in the same way, and reports the milestone once they have succeeded.
func (c *cluster) reach(ctx context.Context, milestone string, requests func() error) error {
	if err := c.admin.Persist(ctx, requests); err != nil {
		return err
	}
	return c.reached(milestone)
}
