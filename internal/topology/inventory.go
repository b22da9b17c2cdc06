package topology

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// An Inventory is what an app's commits, of any release, say of its own topics. It is for those who do not have the program.
type Inventory struct {
	IsApp  bool
	Inlets []StoredInlet // by table and name

	// Own has all tables and inlets, former ones too, and the topic of the tasks. Some may not exist. Each comes before
	// those whose commits name it, so whoever deletes them in this order can be interrupted, and still find the rest.
	Own []string
	// Unclear has the topics that may be sources or the app's own, since another program has overwritten the commits that would tell.
	Unclear []string
}

// A StoredInlet is one of a stage's inputs.
type StoredInlet struct {
	Name                string
	Stage, Table, Keeps string
	// HasTrips is set if events are sent to its inbox. HasCommits alone means that it has one left from an earlier version.
	HasTrips, HasCommits bool
}

// TasksTopic returns the one that an app subscribes to.
func TasksTopic(app string) string { return app + ".tasks" }

// Inventory is given the names of the brokers' topics. Among those it finds the inboxes that only a sender's checksum names.
func (s Stored) Inventory(app string, existing []string) (found Inventory) {
	candidates, tasks := version{}, TasksTopic(app)
	for _, name := range existing {
		if strings.HasPrefix(name, app+".") {
			candidates[name] = description{}
		}
	}
	v := s.version(candidates)
	committed, tableOf := map[string]bool{}, map[string]string{}
	for _, c := range s.all {
		committed[c.Topic], found.IsApp = true, found.IsApp || c.meta.OfApp || c.meta.Stage.Name != ""
		if stage := c.meta.Stage; stage.Table != "" {
			tableOf[c.Topic] = stage.Table
			if _, described := v[c.Topic]; !described && c.Topic != stage.Table { // its table's commits are gone, or no longer name it
				v[c.Topic] = description{stage: stage.Name, table: stage.Table}
			}
		}
	}
	named := slices.Collect(maps.Values(tableOf))
	for name, d := range v {
		named = slices.AppendSeq(named, maps.Keys(d.sends))
		if d.table != "" {
			named = append(named, name)
			found.Inlets = append(found.Inlets, StoredInlet{name, d.stage, d.table, d.keeps, d.hasTrips, committed[name]})
		}
	}
	slices.SortFunc(found.Inlets, func(a, b StoredInlet) int { return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.Name, b.Name)) })

	rank := func(name string) int {
		switch tableOf[name] {
		case "": // its own commits say nothing
			return 0
		case name:
			return 1
		default: // an inbox, whose commits are all that names a table in version 1
			return 2
		}
	}
	slices.SortFunc(named, func(a, b string) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a, b)) })
	found.Own = slices.Compact(named)
	if _, isSource := v[tasks]; found.IsApp && !isSource { // which version 1 allows
		found.Own = append(found.Own, tasks)
	}
	if committed[tasks] {
		found.Unclear = s.unclear(app, slices.Concat(found.Own, v.names()))
	}
	return found
}

// unclear goes by names, which cannot be trusted: a source may be the table of another app, whose name begins with this one's.
func (s Stored) unclear(app string, known []string) (topics []string) {
	for _, c := range s.all {
		if !c.ours && strings.HasPrefix(c.Topic, app+".") && !slices.Contains(known, c.Topic) {
			topics = append(topics, c.Topic)
		}
	}
	if !slices.ContainsFunc(topics, func(name string) bool { return strings.HasSuffix(name, ".table") }) {
		return nil
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}
