package flow

import (
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/handlers"
	"github.com/goka/goka/internal/topology"
)

// An App is a pipeline: its sources, and all steps that follow from them.
//
// Its methods change it, and return it for chaining. Mistakes are reported by
// [NewProcessor]. Once that has been called, the app takes no more steps.
type App struct {
	compiler
	name    string
	sources *stage
	stages  []*stage // the sources first

	idleTimeout     time.Duration
	advanceWhenIdle bool
	middleware      []goka.Middleware
	policy          func(goka.Failure) goka.Action
	deadLetters     []goka.Topic
	changeable      []string

	mistakes []error
	compiled *topology.Topology
}

type compiler = topology.Compiler

// legalName has no dots, which part the names in those of topics.
var legalName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,100}$`)

// NewApp starts a pipeline. Its name is that of its consumer group, and begins those of its inner topics.
func NewApp(name string) *App {
	app := &App{name: name, idleTimeout: handlers.DefaultTime().IdleTimeout}
	app.compiler = topology.NewCompiler((*App).compile)
	app.checkName(name)
	app.sources = &stage{app: app, name: "sources", followsPolicy: true}
	app.stages = []*stage{app.sources}
	return app
}

// NewProcessor returns one instance of an app. It takes the options of a processor with
// a table, and always runs exactly-once. All stages share its clients and its memory budget.
func NewProcessor(brokers []string, app *App, options ...goka.Option) (*goka.Processor, error) {
	if app == nil || app.stages == nil {
		return nil, errors.New("the app was not made by NewApp")
	}
	whole := new(goka.Graph[goka.None])
	topology.Delegate(whole, app)
	return goka.NewProcessor(brokers, whole, options...)
}

// IdleTimeout sets how long a source's partition must have had no message
// before it stops holding event time back. The default is one minute.
func (app *App) IdleTimeout(d time.Duration) *App {
	app.idleTimeout = d
	return app
}

// AdvanceWhenIdle lets event time go on at the pace of the wall clock while all sources
// of a stage are idle, so that its last windows close. The price: if a producer
// stalls for longer than the idle timeout, what it sends afterwards can be late.
func (app *App) AdvanceWhenIdle() *App {
	app.advanceWhenIdle = true
	return app
}

// Use adds middleware around the handlers of all sources and stages. The first is the outermost.
func (app *App) Use(middleware ...goka.Middleware) *App {
	app.middleware = append(app.middleware, middleware...)
	return app
}

// OnError sets the error policy of all sources, and of the stages that take a stream.
// It is also given the topics that the policy sends dead letters to.
//
// A failure in a stage that takes only tables always stops the processor.
// To pass over a change there would leave that stage at odds with the others for good.
func (app *App) OnError(policy func(goka.Failure) goka.Action, deadLetters ...goka.Topic) *App {
	app.require(policy != nil && app.policy == nil, "OnError was given nil, or called twice")
	app.policy, app.deadLetters = policy, deadLetters
	return app
}

// AllowChange lets the named stages start although they differ from what an earlier version has
// stored, or are new or gone. It is meant for one deploy, since it turns off their guard.
func (app *App) AllowChange(stages ...string) *App {
	app.changeable = append(app.changeable, stages...)
	return app
}

func (app *App) require(ok bool, format string, args ...any) {
	if !ok {
		app.mistakes = append(app.mistakes, fmt.Errorf(format, args...))
	}
}

func (app *App) checkName(name string) {
	app.require(legalName.MatchString(name), "%q is not a name for an app or a stage: use 1 to 100 ASCII letters, digits, '_' and '-'", name)
}
