package goka

import (
	"context"
	"time"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/oauth"
)

// A Token is a bearer token for SASL/OAUTHBEARER.
type Token struct {
	Value  string
	Expiry time.Time

	// Extensions are sent along with it. Most providers need none.
	Extensions map[string]string
}

// WithOAuthToken logs in with the tokens that a function returns, over TLS unless
// security.protocol is set to sasl_plaintext. All processors, views and emitters that are
// given the returned option share one token.
//
// The function is called again when half of the token's life is over, with a
// context that ends after 30 seconds. An error is an outage: the last token
// is used while it lasts, and the function is called twice a second until it succeeds.
func WithOAuthToken(token func(context.Context) (Token, error)) Option {
	source := oauth.NewSource(func(ctx context.Context) (oauth.Token, error) {
		t, err := token(ctx)
		return oauth.Token(t), err
	})
	return config.NewOption("WithOAuthToken", require(token != nil, "the function is nil"), func(c *config.Config) { c.Tokens = source })
}
