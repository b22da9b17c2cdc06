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

	reporting sync.Mutex // keeps the samples in order
	trends    trends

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
		servePage(w)
	}
}

func (i *Inspector) report() report {
	i.reporting.Lock()
	defer i.reporting.Unlock()
	reading := i.trends.read(time.Now())
	r := report{
		RateSeconds: reading.rateSeconds(),
		Processors:  []processorReport{}, Views: []viewReport{}, Emitters: []emitterReport{},
		LookupTables: i.lookupTables(),
	}
	for owner, o := range i.observables {
		reading.owner = owner
		r.add(stats.Of(o), reading)
	}
	r.Verdict = verdictOf(&r)
	return r
}
