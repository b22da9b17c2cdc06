// This declares what the manual's excerpts take for granted.
package manual

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/codec/java"
	"github.com/goka/goka/demo"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/flow/debezium"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/metrics"
	"github.com/goka/goka/web"
	"github.com/goka/goka/window"
)

type (
	Click struct {
		Page string
		At   time.Time
	}
	Total struct {
		Hour   time.Time
		Clicks int64
	}
	Transfer struct {
		To    string
		Cents int64
	}
	Order   struct{ ID string }
	Payment struct{ ID string }
	Quote   struct{}
	Session struct{}
	State   struct{}
)

var (
	ctx                 context.Context
	err                 error
	brokers             []string
	dir, user, password string
	mux                 *http.ServeMux
	registry            *prometheus.Registry
	api                 interface {
		Quote(context.Context, Order) (Quote, error)
	}
	db interface {
		Save(ctx context.Context, id string, o Order) error
	}
	signer interface {
		GenerateAuthToken(ctx context.Context, region string) (string, int64, error)
	}
	tt *gokatest.Tester

	clicks             goka.Stream[Click]
	totals             goka.Stream[Total]
	transfers          goka.Stream[Transfer]
	orders, placed     goka.Stream[Order]
	payments, paid     goka.Stream[Payment]
	alerts, heartbeats goka.Stream[string]
	invoices           goka.Stream[string]
	deadLetters        goka.Stream[[]byte]
	counts, prices     goka.Table[int64]
	customers          goka.Table[string]
	devices            goka.Table[goka.None]
	table              goka.Table[State]
	history            goka.Map[string, Order]

	g                *goka.Graph[int64]
	sender, receiver *goka.Graph[int64]
	processor        *goka.Processor
	emitter          *goka.Emitter
	view             *goka.View[int64]
	hourly           *goka.View[window.State[int64]]

	graph, nextGraph func() *goka.Graph[int64]
	count            func(*goka.Context[int64], Click) error
	onCredit         func(*goka.Context[int64], int64) error
	onPlaced         func(*goka.Context[State], Order) error
	onPaid           func(*goka.Context[State], Payment) error
	ship             func(goka.Event, Order, Payment) error
	cancel           func(goka.Event, Order) error
	policy           func(goka.Failure) goka.Action
	tracing          goka.Middleware
)
