package examples_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka/internal/kafkatest"
)

func TestThreeInstancesStartOnAnEmbeddedBroker(t *testing.T) {
	t.Parallel()
	p := example(t, "sharded").Launch()
	p.Until("it prints three addresses", func() bool { return strings.Count(p.Out.String(), "\n") == 3 })
	urls := strings.Fields(p.Out.String())
	kafkatest.Ask(t, http.MethodPost, urls[0]+"/clicks/a%2Fb", "")
	for _, url := range urls {
		p.Until(url+" has the click", func() bool { _, n := kafkatest.Ask(t, http.MethodGet, url+"/clicks/a%2Fb", ""); return n == "1\n" })
	}
	if code := p.Signal(os.Interrupt); code != 0 {
		t.Error("exit", code)
	}
}

const pages = 24

// A sharded service is three processes on pages of which the nth has n clicks. So page 0 is absent.
type sharded struct {
	t         *testing.T
	cluster   *kafkatest.Cluster
	input     string
	instances [3]*kafkatest.Process
	answers   map[int]int // by status
}

func (s *sharded) launch(i int, address string) {
	p := example(s.t, "sharded", "-brokers", strings.Join(s.cluster.Brokers, ","), "-input", s.input, "-http", address)
	p.Env = append(p.Env, "SHARDED_KAFKA_SESSION_TIMEOUT_MS=4000", "TMPDIR="+s.t.TempDir())
	s.instances[i] = p.Launch()
}

// askAll asks each living instance for each page, and reports whether none said to try again.
func (s *sharded) askAll() (answered bool) {
	answered = true
	for _, p := range s.instances {
		for page := 0; page < pages && !p.Exited(); page++ {
			status, body := p.Ask(http.MethodGet, fmt.Sprint("/clicks/page-", page), "")
			s.answers[status]++
			switch {
			case status == http.StatusServiceUnavailable:
				answered = false
			case status == http.StatusNotFound && page == 0, status == http.StatusOK && body == fmt.Sprintln(page):
			default:
				s.t.Fatalf("page %d: %d %s", page, status, body)
			}
		}
	}
	return answered
}

func (s *sharded) askUntilEachRunsAPartition() {
	kafkatest.Eventually(s.t, "each instance runs a partition, and answers for all pages", func() bool {
		settled := s.askAll()
		for _, p := range s.instances {
			if !p.Exited() {
				_, report := p.Ask(http.MethodGet, "/?format=json", "")
				settled = settled && strings.Contains(report, `"state":"running"`)
			}
		}
		return settled
	})
}

func TestNoAnswerIsWrongWhileAnInstanceIsKilledAndComesBack(t *testing.T) {
	t.Parallel()
	build(t, "sharded")
	c := kafkatest.New(t)
	s := &sharded{t: t, cluster: c, input: c.Create(c.Name("clicks"), 6), answers: map[int]int{}}
	c.Own(s.input + "-counts")
	var clicks []*kgo.Record
	for page := range pages {
		for range page {
			clicks = append(clicks, kafkatest.Keyed(s.input, 6, fmt.Sprint("page-", page), ""))
		}
	}
	c.Produce(clicks...)
	s.launch(0, "127.0.0.1:0")
	s.instances[0].Until("the clicks are counted", func() bool { return c.Lag(s.input+"-counter", s.input) == 0 })
	s.launch(1, "127.0.0.1:0")
	s.launch(2, "127.0.0.1:0")
	s.askUntilEachRunsAPartition()

	address := strings.TrimPrefix(strings.TrimSpace(s.instances[1].Out.String()), "http://")
	s.instances[1].Signal(os.Kill)
	if s.askAll() {
		t.Error("the instance that was killed had no page")
	}
	s.askUntilEachRunsAPartition()
	s.launch(1, address)
	s.askUntilEachRunsAPartition()
	t.Log("answers by status:", s.answers)
}
