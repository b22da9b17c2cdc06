package web

import (
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/stats"
)

// An Inspector is a page that shows whether processors, views and emitters are
// keeping up, and if not, why. At whatever path it is mounted, it answers
//
//	GET PATH                     the page
//	GET PATH?format=json         what the page shows
//	GET PATH?table=NAME&key=KEY  one key's value, after [EnableLookup]
//
// It shows no client properties, but errors can quote keys and values. It is safe
// for concurrent use.
type Inspector struct {
	observables []goka.Observable

	reporting sync.Mutex // keeps the meter's samples in order
	meter     meter

	lookups sync.Map // from the name that a table is shown by to its getFunc
}

// NewInspector returns an inspector with key lookup turned off. It works only when it is asked.
func NewInspector(observables ...goka.Observable) *Inspector {
	return &Inspector{observables: slices.Clone(observables)}
}

// ServeHTTP routes by the query alone, since a handler cannot know its own prefix.
func (i *Inspector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !admit(w, r) {
		return
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	switch format := query.Get("format"); {
	case err != nil:
		refuse(w, http.StatusBadRequest, err.Error())
	case format != "" && format != "json":
		refuse(w, http.StatusBadRequest, "the only format is json")
	case query.Has("table") || query.Has("key"):
		i.serveLookup(w, query)
	case format == "json":
		respondJSON(w, http.StatusOK, i.report())
	default:
		html, policy := page()
		w.Header().Set("Content-Security-Policy", policy)
		respond(w, http.StatusOK, "text/html", html)
	}
}

func (i *Inspector) report() report {
	i.reporting.Lock()
	defer i.reporting.Unlock()
	rates := i.meter.read(time.Now())
	r := report{
		RateSeconds: rates.seconds,
		Processors:  []processorReport{}, Views: []viewReport{}, Emitters: []emitterReport{},
		LookupTables: i.lookupTables(),
	}
	for owner, o := range i.observables {
		r.add(stats.Of(o), rates.of(owner))
	}
	return r
}

// minRateSpan keeps rates steady however many clients poll.
const minRateSpan = time.Second

// A meter turns counts into rates by remembering those of two earlier reports.
// So it needs no goroutine, and forgets a partition soon after it has left.
type meter struct{ older, newer sample }

type sample struct {
	at     time.Time
	counts map[series]int64
}

type series struct {
	owner     int // the observable's position
	topic     string
	partition int32 // allPartitions for writes
}

const allPartitions = -1

// A reading gives the rates of one report, and keeps its counts for later ones.
type reading struct {
	seconds        float64 // since before was taken; 0 if there is no such sample
	before, counts map[series]int64
}

func (m *meter) read(now time.Time) reading {
	r := reading{counts: map[series]int64{}}
	if m.newer.at.IsZero() || now.Sub(m.newer.at) >= minRateSpan {
		m.older, m.newer = m.newer, sample{now, r.counts}
	}
	if !m.older.at.IsZero() {
		r.seconds, r.before = now.Sub(m.older.at).Seconds(), m.older.counts
	}
	return r
}

// A rateFunc returns how fast a count grows in a second, or nil if it is new or has started again.
type rateFunc func(topic string, partition int32, count int64) *float64

func (r reading) of(owner int) rateFunc {
	return func(topic string, partition int32, count int64) *float64 {
		s := series{owner, topic, partition}
		r.counts[s] = count
		before, known := r.before[s]
		if !known || count < before {
			return nil
		}
		return new(float64(count-before) / r.seconds)
	}
}
