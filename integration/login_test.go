package integration_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/stats"
)

var (
	tokenLife = flag.Duration("token-life", 4*time.Second, "how long the tokens last that Apache Kafka is given")
	loginTime = flag.Duration("login-time", 10*time.Second, "for how long they are renewed before the function fails")
)

// An issuer makes unsigned tokens, which the broker of scripts/kafka.sh takes.
type issuer struct {
	life   time.Duration
	issued list[string]
	broken atomic.Bool
	failed atomic.Int64
}

func (i *issuer) token(context.Context) (goka.Token, error) {
	if issued := i.issued.all(); i.broken.Load() {
		i.failed.Add(1)
		return goka.Token{}, fmt.Errorf("unauthorized to renew %s", issued[max(len(issued)-1, 0):])
	}
	expiry, encode := time.Now().Add(i.life), base64.RawURLEncoding.EncodeToString
	value := encode([]byte(`{"alg":"none"}`)) + "." + encode(fmt.Appendf(nil, `{"sub":"service","exp":%.3f}`, float64(expiry.UnixMilli())/1000)) + "."
	i.issued.add(value)
	return goka.Token{Value: value, Expiry: expiry, Extensions: map[string]string{"pool": "blue"}}, nil
}

func (i *issuer) options() []goka.Option {
	return []goka.Option{goka.WithOAuthToken(i.token), goka.WithProperty("security.protocol", "sasl_plaintext"), goka.WithProperty("debug", "security")}
}

func (i *issuer) wantNoneIn(t *testing.T, text string) {
	t.Helper()
	for _, token := range i.issued.all() {
		equal(t, "a token is shown", strings.Contains(text, token), false)
	}
}

// checkLogins stands in for OAUTHBEARER, which kfake lacks. It returns the clients' first messages.
func checkLogins(c *kafkatest.Cluster, accept bool) *list[string] {
	logins := new(list[string])
	c.Fake.ControlKey(kmsg.SASLHandshake.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.Fake.KeepControl()
		return request.ResponseKind(), nil, true
	})
	c.Fake.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.Fake.KeepControl()
		logins.add(string(bytes.ReplaceAll(request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes, []byte{1}, []byte("|"))))
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		if !accept {
			response.ErrorCode, response.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new("invalid_token")
		}
		return response, nil, true
	})
	return logins
}

func TestAllClientsShareOneToken(t *testing.T) {
	a, tokens := newFaultyApp(t, 1), &issuer{life: time.Hour}
	logins, options := checkLogins(a.Cluster, true), tokens.options()
	must(t, a.emitter(options...).EmitSync(t.Context(), a.in.Message("k", "")))
	p := a.catchUp(a.graph(count), options...)
	a.wantTable(map[string]string{"k": "1"})
	equal(t, "tokens", len(tokens.issued.all()), 1)
	equal(t, "logins", slices.Compact(logins.all()), []string{"n,,|auth=Bearer " + tokens.issued.all()[0] + "|pool=blue||"})
	tokens.wantNoneIn(t, p.log.String())
}

func TestATokenFunctionThatFailsIsAnOutage(t *testing.T) {
	a, tokens := newFaultyApp(t, 1), &issuer{life: time.Hour}
	checkLogins(a.Cluster, true)
	a.send("k")
	tokens.broken.Store(true)
	mentions(t, a.start(a.graph(count), append(tokens.options(), goka.WithOutageDeadline(time.Second))...).result(), "WithOutageDeadline", "unauthorized to renew")

	p := a.start(a.graph(count), tokens.options()...)
	p.logged("logins will fail without a new token")
	tokens.broken.Store(false)
	p.caughtUp()
}

func TestANewClientLogsInWhileTheTokenFunctionHangs(t *testing.T) {
	a, tokens := newFaultyApp(t, 1), &issuer{life: 6 * time.Second}
	checkLogins(a.Cluster, true)
	var calls atomic.Int64
	options := append(tokens.options(), goka.WithOAuthToken(func(ctx context.Context) (goka.Token, error) {
		if calls.Add(1) > 1 {
			<-ctx.Done()
		}
		return tokens.token(ctx)
	}))
	must(t, a.emitter(options...).EmitSync(t.Context(), a.in.Message("k", "")))
	eventually(t, "the renewal hangs", func() bool { return calls.Load() == 2 })
	must(t, a.emitter(options...).EmitSync(t.Context(), a.in.Message("k", "")))
	equal(t, "tokens", len(tokens.issued.all()), 1)
}

func TestATokenThatTheBrokersRefuseStopsTheStart(t *testing.T) {
	a, tokens := newFaultyApp(t, 1), &issuer{life: time.Hour}
	checkLogins(a.Cluster, false)
	mentions(t, a.start(a.graph(count), tokens.options()...).result(), "invalid_token")
}

func TestABadTokenIsNamedAndNotShown(t *testing.T) {
	t.Parallel()
	for want, token := range map[string]func(context.Context) (goka.Token, error){
		"white space": func(context.Context) (goka.Token, error) {
			return goka.Token{Value: "hush\x7f", Expiry: time.Now().Add(time.Hour)}, nil
		},
		"has passed": func(context.Context) (goka.Token, error) { return goka.Token{Value: "hush"}, nil },
		"a name of letters": func(context.Context) (goka.Token, error) {
			return goka.Token{Value: "hush", Expiry: time.Now().Add(time.Hour), Extensions: map[string]string{"pool_id": "hush"}}, nil
		},
		"panic: oops": func(context.Context) (goka.Token, error) { panic("oops") },
	} {
		t.Run(want, func(t *testing.T) {
			a := newFaultyApp(t, 1)
			p := a.start(a.graph(count), goka.WithOAuthToken(token))
			p.logged(want)
			equal(t, "the token is shown", p.log.Has("hush"), false)
		})
	}
}

func TestATokenDoesNotGoWithAnotherLogin(t *testing.T) {
	for name, value := range map[string]string{"security.protocol": "ssl", "sasl.mechanisms": "PLAIN", "sasl.oauthbearer.method": "oidc"} {
		_, err := goka.NewEmitter([]string{"unused"}, goka.WithOAuthToken(new(issuer).token), goka.WithProperty(name, value))
		mentions(t, err, "WithOAuthToken", value)
	}
}

func TestShortTokensOnApacheKafka(t *testing.T) {
	a, tokens := newApp(t, 2), &issuer{life: *tokenLife}
	plain, err := netip.ParseAddrPort(a.Brokers[0])
	if a.Fake != nil || err != nil || !plain.Addr().IsLoopback() {
		t.Skip("needs the broker of scripts/kafka.sh")
	}
	brokers, started := []string{netip.AddrPortFrom(plain.Addr(), plain.Port()+2).String()}, time.Now()
	var log kafkatest.Log
	options := append(tokens.options(), goka.WithLogger(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))))
	processor, processorErr := goka.NewProcessor(brokers, a.graph(count), append(options, goka.WithStateDir(a.dir), goka.WithExactlyOnce())...)
	view, viewErr := goka.NewView(brokers, a.counts, append(options, goka.WithStateDir(a.dir))...)
	emitter, emitterErr := goka.NewEmitter(brokers, options...)
	must(t, processorErr, viewErr, emitterErr)
	ctx, stop := context.WithCancel(t.Context())
	results := make(chan error, 2)
	go func() { results <- processor.Run(ctx) }()
	go func() { results <- view.Run(ctx) }()
	defer func() {
		stop()
		must(t, errors.Join(<-results, <-results, emitter.Close(t.Context())))
	}()

	var sent int64
	// roundTrips follows one message after the other from the emitter to the view, and returns the longest trip.
	roundTrips := func(d time.Duration) (longest time.Duration) {
		for end := time.Now().Add(d); time.Now().Before(end); {
			began := time.Now()
			must(t, emitter.EmitSync(ctx, a.in.Message("k", "")))
			sent++
			eventually(t, "the view has the message", func() bool { n, _, _ := view.Get("k"); return n == sent })
			longest = max(longest, time.Since(began))
		}
		return longest
	}
	roundTrips(time.Second)
	longest := roundTrips(*loginTime)
	renewalsIn := func(d time.Duration) int { return int(d / (*tokenLife / 2)) }
	issued := len(tokens.issued.all())
	t.Logf("%d messages on %d tokens; the longest trip took %s", sent, issued, longest)
	equal(t, "one token was renewed for all", issued >= renewalsIn(*loginTime) && issued < 2*renewalsIn(time.Since(started))+2, true)
	equal(t, "a login has failed", log.Has("authentication error"), false)
	equal(t, "rebalances", stats.Of(processor).Processor.Rebalances, 1)

	tokens.broken.Store(true)
	defer time.AfterFunc(2**tokenLife, func() { tokens.broken.Store(false) }).Stop()
	longest = roundTrips(3 * *tokenLife)
	t.Logf("the function failed %d times in %s; the longest trip took %s", tokens.failed.Load(), 2**tokenLife, longest)
	equal(t, "the brokers have refused the token that ran out", log.Has("authentication error"), true)
	a.wantTable(map[string]string{"k": fmt.Sprint(sent)})
	tokens.wantNoneIn(t, log.String()+fmt.Sprint(stats.Of(processor).Processor.Errors))
}
