// Package oauth keeps one token fresh for all the clients that log in with it.
package oauth

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"time"
)

const (
	fetchTimeout = 30 * time.Second
	// minInterval is the least time between two calls, and the delay after one that has failed.
	minInterval = 500 * time.Millisecond
	// aftermath is for how long after a failure the brokers may still refuse the token from before it.
	aftermath = 15 * time.Second
)

// A Token is a bearer token for SASL/OAUTHBEARER.
type Token struct {
	Value      string
	Expiry     time.Time
	Extensions map[string]string
}

// A Source calls the application's function, one call at a time. It is safe for concurrent use.
type Source struct {
	fetch  func(context.Context) (Token, error)
	turn   chan struct{} // holds a value during a call
	latest atomic.Pointer[Result]
}

// A Result is how the latest call has ended.
type Result struct {
	Token   Token // the last good one, if Err is set
	Err     error
	RenewAt time.Time

	failure  error // the latest, even if a success has followed
	failedAt time.Time
}

// NewSource does not call fetch yet.
func NewSource(fetch func(context.Context) (Token, error)) *Source {
	s := &Source{fetch: fetch, turn: make(chan struct{}, 1)}
	s.latest.Store(new(Result))
	return s
}

// Latest does not wait for a call that is under way. Before the first, its token is zero.
func (s *Source) Latest() *Result { return s.latest.Load() }

// Current returns the latest result, after a new call if one is due. It returns nil if ctx ends first.
func (s *Source) Current(ctx context.Context) *Result {
	select {
	case s.turn <- struct{}{}:
	case <-ctx.Done():
		return nil
	}
	done := make(chan struct{})
	go func() { // so that a function which ignores its context cannot keep a client from closing
		defer close(done)
		defer func() { <-s.turn }()
		if !time.Now().Before(s.latest.Load().RenewAt) {
			s.renew(ctx)
		}
	}()
	select {
	case <-done:
		return s.latest.Load()
	case <-ctx.Done():
		return nil
	}
}

func (s *Source) renew(ctx context.Context) {
	next := *s.latest.Load()
	token, err := s.call(ctx)
	now := time.Now().Round(0) // expiries go by the wall clock
	switch {
	case err == nil:
		// Half its life leaves the other half to ride out a failing function.
		next.Token, next.Err, next.RenewAt = token, nil, now.Add(max(token.Expiry.Sub(now)/2, minInterval))
	case ctx.Err() != nil:
		return // that client has closed, and another will ask again
	default:
		next.Err = fmt.Errorf("get an OAuth token: %s", next.Token.hideIn(err.Error()))
		next.failure, next.failedAt, next.RenewAt = next.Err, now, now.Add(minInterval)
	}
	s.latest.Store(&next)
}

func (s *Source) call(ctx context.Context) (token Token, err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v", v)
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	if token, err = s.fetch(ctx); err != nil {
		return token, err
	}
	return token, token.check()
}

var (
	visibleText = regexp.MustCompile(`^[!-~]+$`)
	letters     = regexp.MustCompile(`^[a-zA-Z]+$`)
	asciiText   = regexp.MustCompile(`^[ -~\t\r\n]*$`)
)

// check comes before librdkafka's, whose error would quote the token.
func (t Token) check() error {
	switch {
	case !visibleText.MatchString(t.Value):
		return errors.New("it is empty, or has white space or other than ASCII in it")
	case !t.Expiry.After(time.Now()):
		return fmt.Errorf("its Expiry, %s, has passed", t.Expiry.Format(time.RFC3339))
	}
	for name, value := range t.Extensions {
		if !letters.MatchString(name) || name == "auth" || !asciiText.MatchString(value) {
			return fmt.Errorf("its extension %q needs a name of letters other than auth, and a value in ASCII", name)
		}
	}
	return nil
}

func (t Token) hideIn(text string) string {
	if t.Value == "" {
		return text
	}
	return strings.ReplaceAll(text, t.Value, "[redacted]")
}

// Trouble returns an error while a refused login may be the fault of the function. A nil source has none.
func (s *Source) Trouble() error {
	if s == nil {
		return nil
	}
	switch latest := s.latest.Load(); {
	case latest.Err != nil || time.Since(latest.failedAt) < aftermath:
		return latest.failure
	case time.Now().After(latest.Token.Expiry):
		return errors.New("get an OAuth token: the function has not returned")
	}
	return nil
}
