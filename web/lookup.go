package web

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/stats"
)

const maxShownValueBytes = 64 << 10

// EnableLookup lets everyone who can reach the inspector read any key of a table, with its
// collections. The reader is usually a goka.View or the result of goka.Local. A second call
// with the same name replaces the first.
func EnableLookup[T any](i *Inspector, table string, reader interface {
	Get(key string) (value T, found bool, err error)
}) {
	get := func(key string) (any, bool, error) { return reader.Get(key) }
	withCollections, _ := reader.(collections.Reader)
	i.lookups.Store(printable(table), lookup{get, withCollections})
}

type lookup struct {
	get         func(key string) (value any, found bool, err error)
	collections collections.Reader // nil for a reader of the application's own
}

// lookupTables returns the names of the tables that may be read, as they are shown.
func (i *Inspector) lookupTables() []string {
	tables := []string{}
	for table := range i.lookups.Range {
		tables = append(tables, table.(string))
	}
	slices.Sort(tables)
	return tables
}

func (i *Inspector) serveLookup(w http.ResponseWriter, query url.Values) {
	if !query.Has("table") || !query.Has("key") {
		refuse(w, http.StatusBadRequest, "a lookup needs both table and key")
		return
	}
	table, enabled := i.lookups.Load(query.Get("table"))
	if !enabled {
		refuse(w, http.StatusForbidden, fmt.Sprintf("lookup is not enabled for table %.250q", query.Get("table")))
		return
	}
	key, err := unescape(query.Get("key"))
	if err != nil {
		refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	from, err := hex.DecodeString(query.Get("from"))
	if err != nil {
		refuse(w, http.StatusBadRequest, "from must be the next of an earlier answer")
		return
	}
	r, l := lookupReport{Key: escape(key)}, table.(lookup)
	value, found, err := l.get(key)
	if err == nil && l.collections != nil {
		r.Collections, err = reportCollections(l.collections, key, query.Get("collection"), string(from))
	}
	if err != nil {
		refuse(w, http.StatusServiceUnavailable, stats.WithoutURLCredentials(err.Error()))
		return
	}
	r.Found = found
	if found {
		text, show := format(value)
		r.Value, r.Truncated = show(text[:min(len(text), maxShownValueBytes)]), len(text) > maxShownValueBytes
	}
	respondJSON(w, http.StatusOK, r)
}

// format returns a value's text, and the function that makes it fit to show.
func format(value any) (text string, show func(string) string) {
	switch v := value.(type) {
	case string:
		return v, escape
	case []byte:
		return string(v), escape
	}
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	// JSON loses unexported fields, and replaces bytes that are not UTF-8.
	if err := encoder.Encode(value); err != nil || b.String() == "{}\n" || strings.Contains(b.String(), `\ufffd`) {
		return fmt.Sprintf("%+v", value), escape
	}
	return strings.TrimSuffix(b.String(), "\n"), printable
}
