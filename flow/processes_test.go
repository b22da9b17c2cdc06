package flow_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/internal/kafkatest"
	"github.com/goka/goka/internal/topology"
)

// A service is an app that the test binary can run as a process of its own.
type service string

var services = map[service]func(*flow.App, siteNames){}

// newService is for a variable of the package, so that a child process knows the service too.
func newService(name service, build func(*flow.App, siteNames)) service {
	services[name] = build
	return name
}

// siteNames gives a service the topics that its test has made with [site.stream] and [site.table].
type siteNames struct{ suffix string }

func (n siteNames) of(base string) string { return base + n.suffix }

func (n siteNames) stream(base string) goka.Stream[string] {
	return goka.NewStream(n.of(base), codec.String())
}

func (n siteNames) table(base string) goka.Table[string] {
	return goka.NewTable(n.of(base), codec.String())
}

func (s service) app(n siteNames) *flow.App {
	app := flow.NewApp(n.of("app"))
	services[s](app, n)
	return app
}

func (s service) newProcessor(brokers []string, n siteNames, dir string, options ...goka.Option) (*goka.Processor, error) {
	if s == rekeyingGraph {
		return newRekeyer(brokers, n, options...)
	}
	return flow.NewProcessor(brokers, s.app(n), append(options, goka.WithStateDir(dir))...)
}

const runsATask = "runs a task"

// serve is the whole of a child process. It is a static member, so its successor need not wait for a timeout.
func serve() {
	name, suffix, brokers, id, dir := service(os.Args[1]), os.Args[2], strings.Split(os.Args[3], ","), os.Args[4], os.Args[5]
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	p, err := name.newProcessor(brokers, siteNames{suffix}, dir,
		classic, goka.WithProperty("group.instance.id", id), goka.WithProperty("heartbeat.interval.ms", "300"),
		goka.WithPartitionChanges(func(c goka.PartitionChange) {
			if c.State == goka.PartitionRunning {
				fmt.Println(runsATask)
			}
		}))
	if err == nil {
		err = p.Run(ctx)
	}
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

// A pairOfProcesses runs a service with the default options. Its app must have at least two partitions.
type pairOfProcesses struct {
	site      *site
	service   service
	names     siteNames
	inputs    []string
	dirs      [2]string
	processes [2]*kafkatest.Process
}

// launch returns once both processes run a task.
func (s *site) launch(name service) *pairOfProcesses {
	s.t.Helper()
	g := &pairOfProcesses{site: s, service: name, names: siteNames{strings.TrimPrefix(s.name, "app")}, dirs: [2]string{s.t.TempDir(), s.t.TempDir()}}
	whole, err := topology.Of(name.app(g.names))
	kafkatest.Must(s.t, err)
	for _, n := range whole.Place(nil).Nodes {
		g.inputs = append(g.inputs, n.InputNames()...)
	}
	for _, topic := range whole.OwnTopics() {
		s.Own(topic)
	}
	return g.start()
}

// start may follow a stop. The processes find their disks as they left them.
func (g *pairOfProcesses) start() *pairOfProcesses {
	g.site.t.Helper()
	for i := range g.processes {
		g.startOne(i)
	}
	for _, p := range g.processes {
		p.Until("it runs a task", func() bool { return p.Out.Has(runsATask) })
	}
	return g
}

func (g *pairOfProcesses) startOne(i int) {
	brokers := strings.Join(g.site.Brokers, ",")
	g.processes[i] = kafkatest.Program(g.site.t, string(g.service), g.names.suffix, brokers, fmt.Sprint("member-", i), g.dirs[i]).Launch()
}

// kill sends SIGKILL to process 0 or 1, and starts its successor without waiting for it. meanwhile runs between the two.
func (g *pairOfProcesses) kill(i int, meanwhile ...func()) {
	g.site.t.Helper()
	equal(g.site.t, "the exit code after a kill", g.processes[i].Signal(syscall.SIGKILL), -1)
	for _, do := range meanwhile {
		do()
	}
	g.startOne(i)
}

// stop ends both processes cleanly.
func (g *pairOfProcesses) stop() {
	g.site.t.Helper()
	for _, p := range g.processes {
		equal(g.site.t, "the exit code after an interrupt", p.Signal(os.Interrupt), 0)
	}
}

// until waits for a condition, which must hold while both processes still run.
func (g *pairOfProcesses) until(what string, holds func() bool) {
	g.site.t.Helper()
	g.processes[0].Until(what, func() bool {
		if g.processes[1].Exited() {
			g.site.t.Fatalf("the second process ended before %s", what)
		}
		return holds()
	})
}

// caughtUp is [instance.caughtUp].
func (g *pairOfProcesses) caughtUp() *pairOfProcesses {
	g.site.t.Helper()
	for _, topic := range slices.Concat(g.inputs, g.inputs) {
		g.until(topic+" has no lag", func() bool { return g.site.Lag(g.site.name, topic) == 0 })
	}
	return g
}
