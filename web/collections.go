package web

import (
	"encoding/hex"

	"github.com/goka/goka/internal/collections"
)

// A page of a collection has at most so many entries, and shows at most so much of each one's key and value.
const pageEntries, maxShownEntryBytes = 50, 4 << 10

// reportCollections returns a page of each of a key's collections. That of the named one starts at from.
func reportCollections(r collections.Reader, key, name, from string) (reports []collectionReport, err error) {
	err = collections.Read(r, key, func(set *collections.Set, now int64) error {
		for _, d := range set.Declarations() {
			if collections.IsOwn(d.Name) {
				continue
			}
			keys := collections.All
			if printable(d.Name) == name {
				keys.From = from
			}
			c, _ := set.Open(d, now) // it is of the type that the set has
			reports = append(reports, reportPage(c, d, keys))
			if err := c.Err(); err != nil {
				return err
			}
		}
		return nil
	})
	return reports, err
}

// reportPage shows values as they are stored, since a reader does not know the collections' codecs.
func reportPage(c collections.Collection, d collections.Declaration, keys collections.Keys) collectionReport {
	r := collectionReport{Name: printable(d.Name), Type: d.Type.String(), Length: c.Len(), Entries: []entryReport{}}
	show := func(text string) string { return escape(text[:min(len(text), maxShownEntryBytes)]) }
	for key, value := range c.Scan(keys, false) {
		if len(r.Entries) == pageEntries {
			r.Next = hex.EncodeToString([]byte(key))
			break
		}
		r.Entries = append(r.Entries, entryReport{show(d.Type.FormatKey(key)), show(string(value)), max(len(key), len(value)) > maxShownEntryBytes})
	}
	return r
}
