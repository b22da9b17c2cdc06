package web_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/web"
)

// A watched processor reads one partition through a relay, on kfake or on Apache Kafka.
type watched struct {
	*kafkatest.Cluster
	t         *testing.T
	relay     *kafkatest.Relay
	group, in string
	processor *goka.Processor
	inspector *web.Inspector
}

func watch(t *testing.T, handle func(value string) error, options ...goka.Option) *watched {
	t.Parallel()
	c := kafkatest.New(t)
	w := &watched{Cluster: c, t: t, relay: c.Relay(), group: c.Name("watched"), in: c.Create(c.Name("in"), 1)}
	dead := goka.NewStream(c.Create(c.Name("dead"), 1), codec.Bytes())
	g := goka.Stateless(w.group).
		Input(goka.On(goka.NewStream(w.in, codec.String()), func(_ *goka.Context[goka.None], value string) error { return handle(value) })).
		Output(dead).OnError(func(goka.Failure) goka.Action { return goka.DeadLetter(dead) })
	w.processor = run(t, w.relay.Brokers, g, options...)
	w.inspector = web.NewInspector(w.processor)
	w.send("first")
	w.keepsUp()
	return w
}

func succeed(string) error { return nil }

func (w *watched) send(values ...string) {
	for _, value := range values {
		w.Produce(kafkatest.Record(w.in, 0, "k", value))
	}
}

func (w *watched) keepsUp() {
	w.t.Helper()
	kafkatest.Eventually(w.t, "it keeps up", func() bool { return w.Lag(w.group, w.in) == 0 && verdictOf(w.t, w.inspector).Headline == "Keeping up" })
}

// finds waits for a verdict whose worst finding has a cause, and returns that finding's text.
func (w *watched) finds(cause string) (text string) {
	w.t.Helper()
	began := time.Now()
	kafkatest.Eventually(w.t, "the verdict is "+cause, func() bool {
		v := verdictOf(w.t, w.inspector)
		if len(v.Findings) > 0 && v.Findings[0].Cause == cause {
			text = v.Headline + ": " + v.Findings[0].Text
		}
		return text != ""
	})
	w.t.Logf("after %s: %s", time.Since(began).Round(time.Second), text)
	return text
}

func TestHungFetchesAreNamed(t *testing.T) {
	w := watch(t, succeed)
	w.relay.Hold(kmsg.Fetch)
	defer w.relay.Release()
	kafkatest.Eventually(t, "a fetch is held", func() bool { return w.relay.Held.Load() > 0 })
	w.send(slices.Repeat([]string{"v"}, 100)...)
	wantAll(t, w.finds("fetches_stalled"), "Nothing can be fetched", "nothing can be fetched from "+w.in)
	w.relay.Release()
	w.keepsUp()
}

func TestHungCommitsAreNamed(t *testing.T) {
	w := watch(t, succeed)
	stop := w.Load(w.in, 1)
	defer stop()
	w.relay.Hold(kmsg.OffsetCommit)
	defer w.relay.Release()
	wantAll(t, w.finds("commits_stopped"), "Commits have stopped", "no commit has succeeded for")
	if stop(); w.relay.Held.Load() == 0 {
		t.Error("no commit was held")
	}
	w.relay.Release()
	w.keepsUp()
}

func TestAHungHandlerFailsTheLivenessProbe(t *testing.T) {
	hanging, release := context.WithCancel(t.Context())
	defer release()
	w := watch(t, func(value string) error {
		if value == "hang" {
			<-hanging.Done()
		}
		return nil
	}, goka.WithOutageDeadline(5*time.Second))
	w.send("hang")
	wantAll(t, w.finds("unhealthy"), "a handler of partition 0 has not returned")
	if health := get(web.Healthz(w.processor), "/"); health.Code != http.StatusServiceUnavailable {
		t.Error(health.Code, health.Body)
	}
	release()
	w.keepsUp()
}

func TestAnOpenTransactionIsNotAHungFetch(t *testing.T) {
	w := watch(t, succeed)
	writer := w.Client(kgo.TransactionalID(w.group))
	kafkatest.Must(t, writer.BeginTransaction(), writer.ProduceSync(t.Context(), kafkatest.Record(w.in, 0, "k", "open")).FirstErr())
	for end := time.Now().Add(9 * time.Second); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		if v := verdictOf(t, w.inspector); len(v.Findings) > 0 || time.Until(end) < time.Second && !strings.Contains(v.Figures, "lag 1") {
			t.Fatalf("%+v", v)
		}
	}
	kafkatest.Must(t, writer.EndTransaction(t.Context(), kgo.TryCommit))
}

func TestTheVerdictGivesTheShareOfDeadLetters(t *testing.T) {
	w := watch(t, func(value string) error { return map[string]error{"bad": errors.New("bad")}[value] })
	w.send(slices.Repeat([]string{"bad", "bad", "bad", "bad", "good"}, 20)[:99]...)
	kafkatest.Eventually(t, "all is handled", func() bool { return w.Lag(w.group, w.in) == 0 })
	wantAll(t, w.finds("dead_letters"), "80% of the recent messages were dead-lettered (80 of 100)")
}
