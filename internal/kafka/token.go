package kafka

import (
	"context"
	"fmt"
	"time"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"golang.org/x/time/rate"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/wait"
)

// A tokenTaker is a librdkafka handle. It logs in again by itself when a broker's session ends.
type tokenTaker interface {
	SetOAuthBearerToken(ck.OAuthBearerToken) error
}

// keepToken gives a handle each new token. It does not wait for librdkafka to ask, which that
// does late, only while it is polled, and only every ten seconds after a failure.
func (c *client) keepToken(ctx context.Context, cfg config.Config, handle tokenTaker) {
	const logInterval, maxSleep = 30 * time.Second, 10 * time.Second // a sleep misses the time that a machine is suspended
	var given ck.OAuthBearerToken
	warning := rate.Sometimes{Interval: logInterval}
	for result := cfg.Tokens.Latest(); result != nil; result = cfg.Tokens.Current(ctx) {
		err := result.Err
		if token := result.Token; token.Expiry.After(time.Now()) && (token.Value != given.TokenValue || !token.Expiry.Equal(given.Expiration)) {
			given = ck.OAuthBearerToken{TokenValue: token.Value, Expiration: token.Expiry, Extensions: token.Extensions}
			if refusal := c.use(func() error { return handle.SetOAuthBearerToken(given) }); refusal != nil && !c.closing.Load() {
				err = fmt.Errorf("use the OAuth token: %w", refusal)
			}
		}
		cfg.Errors.Add(err)
		if err != nil {
			warning.Do(func() { c.log.Warn("logins will fail without a new token", "error", err) })
		}
		if wait.Sleep(ctx, min(time.Until(result.RenewAt), maxSleep)) != nil {
			return
		}
	}
}
