package kafka

import (
	"context"
	"errors"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

// requestOfCoordinator is for a request about a group.
//
// librdkafka remembers a coordinator for as long as that broker is up, even when it answers that it no longer
// is one. So after such an answer, the requests about groups are made by a new client.
func (a *Admin) requestOfCoordinator(ctx context.Context, what string, call func(context.Context, *ck.AdminClient) error) error {
	asker := a.forGroups.Load()
	err := asker.request(ctx, what, func(ctx context.Context) error { return call(ctx, asker.admin) })
	switch {
	case hasCode(err, ck.ErrNotCoordinator):
		a.note(a.use(func() error { return a.replaceForGroups(asker) }))
	case errors.Is(err, ErrClosed) && asker != a.forGroups.Load():
		return a.requestOfCoordinator(ctx, what, call)
	}
	return err
}

func (a *Admin) replaceForGroups(stale *Admin) error {
	a.replacing.Lock()
	defer a.replacing.Unlock()
	if a.forGroups.Load() != stale {
		return nil
	}
	fresh, err := a.another()
	if err != nil {
		return err
	}
	if a.forGroups.Store(fresh); stale != a {
		stale.Close()
	}
	return nil
}
