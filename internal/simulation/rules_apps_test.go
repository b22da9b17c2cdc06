package simulation

// appRules are those of handing events on within a task.
//
// One more is beyond any history, and has TestUnchangedCommitsAreSentAgainAfterAFailedRound in package engine.
var appRules = []rule{
	// Units
	{"a retry rolls a unit back in all tables", "engine/unit.go", "if err = t.handOn(from); err == nil {", "err = t.handOn(from); if _, again := asLater(err); BROKEN && again { _ = t.keep(from) }; if err == nil {"},
	{"a stop rolls a unit back in all tables", "engine/unit.go", "\t\tt.unit.end()\n", "if _, again := asLater(err); BROKEN && err != nil && !again { _ = t.keep(from) }; t.unit.end()\n"},
	{"a unit's collections are rolled back too", "engine/unit.go", "c.Collections.Rollback(0)", "if !BROKEN { c.Collections.Rollback(0) }"},
	{"a lack of room rolls a unit back", "engine/policy.go", "t.unit.end()", "if BROKEN { _ = t.keep(origin{input: n.inputs[0]}) }; t.unit.end()"},
	{"a skip drops only the failed stage's effects", "engine/unit.go", "step{e.to, u.next}, err); err != nil {", "step{e.to, u.next}, err); BROKEN && err == nil && !deadLetter { u.end(); return nil } else if err != nil {"},
	{"a dead letter drops only the failed stage's effects", "engine/unit.go", "t.prepareEffects(from, n)", "if BROKEN && deadLetter { u.end() }; t.prepareEffects(from, n)"},
	{"a stage that was passed over leaves no trace when its unit begins again", "engine/policy.go", "f.Discard()\n\t} else", "if !BROKEN { f.Discard() }\n\t} else"},
	{"a failed event leaves the entries of the unit's earlier ones", "frame/frame.go", "held.Collections.Savepoint(), held.wallTime", "held.Collections.Savepoint(), held.wallTime; if BROKEN { f.savepoint = 0 }"},
	{"a key's second event in a unit sees the first one's changes", "engine/handle.go", "n.held[f.Key]; held {", "n.held[f.Key]; held && !BROKEN {"},
	{"a unit's events are handed on in order", "engine/unit.go", "e := u.queue[u.next]", "if last := len(u.queue) - 1; BROKEN { u.queue[u.next], u.queue[last] = u.queue[last], u.queue[u.next] }; e := u.queue[u.next]"},
	{"a key's due timers in a later stage fire first", "engine/unit.go", "!held && n.hasDueEventTimer()", "!BROKEN && !held && n.hasDueEventTimer()"},
	{"a late claim has the latest sealed position", "engine/ledger.go", "at: l.sealed,", "at: map[bool]position{false: l.sealed, true: l.marked}[BROKEN],"},

	// Routes
	{"a new key makes a trip", "topology/layout.go", "case e.Key == NewKey:", "case e.Key == NewKey && !BROKEN:"},
	{"an edge that fans out into a gathering stage keeps its inbox", "topology/layout.go", "to.Gathers && (e.FansOut ||", "to.Gathers && (e.FansOut && !BROKEN ||"},
	{"events stay fanned out through chained stages", "topology/layout.go", "l.fannedOut(e, in))", "l.fannedOut(e, in) && !BROKEN)"},
	{"only stages with equal counts are chained", "topology/layout.go", "case from.node.Table != nil &&", "case !BROKEN && from.node.Table != nil &&"},
	{"an app has as many tasks as its largest stage has partitions", "topology/layout.go", "count = max(count, l.existingCount(n))", "if !BROKEN { count = max(count, l.existingCount(n)) }"},
	{"a source's partition belongs to the task that it is modulo the count", "topology/task.go", "partition += l.Count {", "partition += l.Count { if BROKEN && partition > number { break }"},
	{"an event is handed on directly only at home", "engine/unit.go", "!c.ifHome ||", "BROKEN || !c.ifHome ||"},
	{"a handler's events may have other keys", "../flow/process.go", "edge{key: topology.UnknownKey,", "edge{key: map[bool]topology.KeyChange{false: topology.UnknownKey}[BROKEN],"},
	{"the stream of a join with a table has an inbox", "topology/layout.go", "case l.tableFor(in) != nil:", "case !BROKEN && l.tableFor(in) != nil:"},

	// Values
	{"a stage gets its own decoded copy", "../flow/inlet.go", "m.emit(f, &in.declared, data, false)", "if decode := in.format.decode; BROKEN && decode != nil && m.value != nil { in.format.decode = func(b []byte) (any, error) { if string(b) == string(data) { return m.value, nil }; return decode(b) } }; m.emit(f, &in.declared, data, false)"},
	{"bytes pass through only between identical codecs", "../flow/message.go", "m.deleted || c.is(m.format)", "m.deleted || c.is(m.format) || BROKEN && m.format != nil"},

	// Packs
	{"a seal takes the packs that are being filled", "engine/outbox.go", "o.close(o.packs[partition])", "if !BROKEN { o.close(o.packs[partition]) }"},
	{"a seal takes the events that wait to be combined", "engine/outbox.go", "func (o *outbox) flush() {\n\to.packPartials()", "func (o *outbox) flush() { if !BROKEN { o.packPartials() }"},
	{"a commit stays at a pack until its last event", "engine/handle.go", "in.inPack = r.Index + 1", "if in.inPack = r.Index + 1; BROKEN { t.through[in.feed], in.inPack = r.Offset+1, 0 }"},
	{"a task resumes at the index of its commit", "engine/resume.go", "in.inPack = m.Index", "if !BROKEN { in.inPack = m.Index }"},
	{"a commit has the index of its own seal", "engine/commits.go", "Index: at.inPacks[in.feed],", "Index: map[bool]int32{false: at.inPacks[in.feed], true: in.inPack}[BROKEN],"},
	{"a call that waits holds its pack's offset", "engine/calls.go", "next: batch.Records[0].Next()}", "next: map[bool]int64{false: batch.Records[0].Next(), true: batch.Records[0].Offset + 1}[BROKEN]}"},
	{"an event's id includes its index", "../context/event.go", "if r.Index > 0 {", "if r.Index > 0 && !BROKEN {"},
	{"each event of a pack keeps its time", "record/pack.go", "ms := Millis(event.Timestamp)", "ms := Millis(event.Timestamp); if BROKEN && p.count > 0 { ms = p.lastMs }"},

	// Runs and combining
	{"a key's events stay in order when they are grouped", "engine/groups.go", "all.events[g.last].next, g.last = place, place", "if before := g.last; BROKEN { defer func() { a, b := &all.events[before], &all.events[place]; a.value, b.value = b.value, a.value }() }; all.events[g.last].next, g.last = place, place"},
	{"a round writes all the events that it has grouped", "engine/gather.go", "i == len(writes)-1 {", "i == len(writes)-1 && !(BROKEN && i > 0) {"},
	{"a round keeps a task's packs in order", "engine/gather.go", "g.writes[place] = append(g.writes[place], w)", "if g.writes[place] = append(g.writes[place], w); BROKEN { all := g.writes[place]; all[0], all[len(all)-1] = w, all[0] }"},
	{"a combined count stands for all its events", "../flow/aggregate.go", "count += events", "if count += events; BROKEN { count -= events - 1 }"},
	{"a partial result has one key", "engine/partials.go", "partial := all.byKey[record.Lend(event.Key)]", "partial := all.byKey[record.Lend(event.Key)]; if BROKEN && len(all.inOrder) > 0 { partial = all.inOrder[0] }"},
	{"a sender merges events in their order", "../flow/partials.go", "merged, both := *event, p.merge(earlier, later)", "if BROKEN { earlier, later = later, earlier }; merged, both := *event, p.merge(earlier, later)"},
	{"a sender merges values as their codec would give them back", "../flow/inlet.go", "&& in.format.survival.Holds(m.value) {", "&& (BROKEN || in.format.survival.Holds(m.value)) {"},
	{"a sender drops only events that enough others outrank", "../flow/partials.go", "if place == p.places {", "if place == p.places || BROKEN && place > 0 {"},
	{"a sender ranks each window by itself", "../flow/partials.go", "startMs = span.Start.UnixMilli()", "if !BROKEN { startMs = span.Start.UnixMilli() }"},
	{"a run has one key", "engine/runs.go", "bytes.Equal(events[n].Key, events[0].Key)", "(BROKEN || bytes.Equal(events[n].Key, events[0].Key))"},
	{"a run that fails is handled singly", "engine/runs.go", "f.Discard()", "if f.Discard(); BROKEN && !late { t.pass(in, last); return true, nil }"},
	{"a run's aggregate is as its codec would give it back", "../flow/runs.go", "if m.inRun == nil ||", "if BROKEN || m.inRun == nil ||"},
	{"changes are not merged before an output or Updates", "../flow/runs.go", "return sender.shown ||", "return sender.shown && !(BROKEN && sender == in) ||"},
	{"changes are not merged before a table that is written out", "../flow/runs.go", "return s.sight == seesLatest", "return s.sight == seesLatest && !BROKEN"},
	{"changes are not merged before a stage that sees each", "../flow/runs.go", "return to.stage.sight == seesEach", "return to.stage.sight == seesEach && !BROKEN"},
	{"a window whose updates are taken has no runs", "../flow/windows.go", "if len(updates.steps) > 0 ||", "if !BROKEN && len(updates.steps) > 0 ||"},
	{"a stage that expires has no runs", "../flow/expire.go", "*after, seesEach, nil", "*after, seesEach, in.mayMerge; if !BROKEN { in.mayMerge = nil }"},

	// Time
	{"an inbox follows its slowest sender", "eventtime/senders.go", "slowest, slowestAt = c.Place, at", "slowest, slowestAt = c.Place, at; if BROKEN { slowestAt = max(at, all.Fastest, r.commitAt(r.group, Place{s.Table, 0}).Inlet(s.Name).Reached) }"},
	{"an inbox waits for its senders' timers", "eventtime/senders.go", "s.HasTimers, c.Watermark,", "s.HasTimers && !BROKEN, c.Watermark,"},
	{"a chained clock follows the time that its sender has fired", "eventtime/clock.go", "by.clock.config.HasTimers,", "by.clock.config.HasTimers && !BROKEN,"},
	{"every partition of a source is a sender", "eventtime/senders.go", "\t\t\tfor c := range r.each(group, topic) {", "\t\t\tfor c := range r.each(group, topic) { if BROKEN && s.Kind == Source && c.Partition > 0 { break }"},
	{"a source's partition that has no commit yet is a sender", "eventtime/reading.go", "c.caughtUp = c.offset >= end", "if BROKEN && partition > 0 && c.offset == record.NoOffset && r.commitAt(group, Place{topic, 0}).Epoch > 0 { continue }; c.caughtUp = c.offset >= end"},

	// An event and its row
	{"a stream waits for its table", "engine/waiting.go", "return in.barrier != nil &&", "return !BROKEN && in.barrier != nil &&"},
	{"a stream waits in the middle of a run too", "engine/queue.go", "in == nil || in.waitsForReading()", "in == nil || !(BROKEN && in.barrier != nil) && in.waitsForReading()"},
	{"a wave takes its note before the sources' ends", "eventtime/watcher.go", "credits := map[*Pacer]credit{}", "if BROKEN { notes, _ = w.readNotes(brokers, paused); for _, watch := range w.watches { if watch.waves != nil && slices.ContainsFunc(watch.waves.topics(notes[watch.Topic]), func(topic string) bool { return r.ends[topic] == nil }) { delete(notes, watch.Topic) } } }; credits := map[*Pacer]credit{}"},
	{"a wave releases only the events below its note", "eventtime/waves.go", "b.released, b.pending = b.pending[0].note[b.stream.Partition],", "b.released, b.pending = b.pending[0].note[b.stream.Partition] + map[bool]int64{true: 1}[BROKEN],"},
	{"a wave waits for the table's sources", "eventtime/waves.go", "if !r.HasCommitted(topic, o.ends[topic])", "if !(BROKEN && o.hop == 0) && !r.HasCommitted(topic, o.ends[topic])"},
	{"a wave waits for each inbox on the way", "eventtime/waves.go", "&& !r.HasCommitted(topic, r.ends[topic])", "&& !(BROKEN && o.hop > 0) && !r.HasCommitted(topic, r.ends[topic])"},
	{"an inbox's ends are taken after its senders' commits", "topology/upstream.go", "hop = max(hop, hopsTo[e.From])", "if !BROKEN { hop = max(hop, hopsTo[e.From]) }"},
	{"only an inbox whose rows stay in the task needs no commit", "topology/upstream.go", "case !isRemote[in.Name]:", "case !isRemote[in.Name] || BROKEN && in.Kind == Inlet && len(in.Wiring.Sends) > 0 && l.Partitions(l.places[in.Name].node) == l.Count:"},
	{"rows that change partitions later on need a commit too", "topology/upstream.go", "|| isRemote[in.Name] ||", "|| !BROKEN && isRemote[in.Name] ||"},
	{"a stream waits for the task's own inboxes", "eventtime/waves.go", "if b.handled(inbox) <", "if !BROKEN && b.handled(inbox) <"},
	{"a wave takes each topic's ends only once", "eventtime/waves.go", "all.advance(o, r)", "if BROKEN && o.hop < len(all.Hops) { o.ends = r.endsOf(all.topicsAt(o.hop)) }; all.advance(o, r)"},
	{"a source that feeds a joined table is never paced", "topology/time.go", "return !l.feedsJoinedTable(in)", "return BROKEN || !l.feedsJoinedTable(in)"},
	{"a stream waits for a topic that its table's pattern has yet to find", "topology/patterns.go", "|| l.feedsJoinedTable(in))", "|| !BROKEN && l.feedsJoinedTable(in))"},

	// The versions of a row
	{"an event meets the version of its time", "../flow/join_stream_table.go", "if f.EventTime == 0 {", "if BROKEN || f.EventTime == 0 {"},
	{"a version never begins before the one that it replaces", "../flow/versions.go", "if !hasEnded || at > previous.end {", "if BROKEN || !hasEnded || at > previous.end {"},
	{"a stored row without versions is the oldest", "../flow/versions.go", "previous, hasEnded := v.find(f, collections.All, true)", "previous, hasEnded := v.find(f, collections.All, true); if BROKEN && !hasEnded { setState(f, row); v.store(f, version{end: 1}); v.pruneLater(f, 0); return }"},
	{"a deletion is a version", "../flow/versions.go", "(row == nil || !hasEnded)", "(BROKEN || row == nil || !hasEnded)"},
	{"a key with no version that is old enough takes the oldest", "../flow/versions.go", "{ // nothing ends", "{ if BROKEN && row != nil { v.store(f, version{end: at}) }"},
	{"versions stay for events that are out of order", "../flow/versions.go", "endedBy(passed-v.keptFor)", "endedBy(passed-map[bool]int64{false: v.keptFor}[BROKEN])"},
	{"versions stay while the stream is not idle", "../flow/versions.go", "passed = max(passed, idle)", "passed = max(passed, idle); if BROKEN { passed = f.Input.Now().UnixMilli() }"},
	{"versions go once the stream has passed them", "../flow/versions.go", "passed := f.Watermark", "passed := f.Watermark; if BROKEN { passed = 0 }"},
	{"versions go while the stream is idle", "../flow/versions.go", "passed = max(passed, idle)", "if !BROKEN { passed = max(passed, idle) }"},
	{"as of a time before all versions there is no row", "../flow/versions.go", "if c.Get(timeKey(at)) == nil {", "if BROKEN && c.Len() == 0 && row != nil { return }; if c.Get(timeKey(at)) == nil {"},
	{"as of a time a late row goes among the versions", "../flow/versions.go", "if replaced.end == record.Never {", "if BROKEN || replaced.end == record.Never {"},
	{"as of a time the versions stay for the retention", "../flow/join_as_of.go", "asOf.Retention, time.Millisecond)", "asOf.Retention/map[bool]time.Duration{false: 1, true: 3}[BROKEN] + map[bool]time.Duration{true: time.Millisecond}[BROKEN], time.Millisecond)"},
	{"as of a time an event waits for its grace", "../flow/join_as_of.go", "case due <= f.Watermark:", "case BROKEN || due <= f.Watermark:"},
	{"as of a time an event waits no longer on a quiet stream", "../flow/join_as_of.go", "f.Timer(graceTimer); !waits {", "f.Timer(graceTimer); !waits && !BROKEN {"},

	// A table's facts
	{"a table's watermark comes from its own commit", "engine/resume.go", "table.node.goOnFrom(facts[0])", "table.node.goOnFrom(map[bool]*record.Metadata{false: facts[0], true: kept[len(t.inputs)]}[BROKEN])"},
	{"a table's epoch comes from its commit", "engine/resume.go", "if t.epoch = max(t.epoch, m.Epoch);", "if t.epoch = max(t.epoch, m.Epoch); BROKEN { t.epoch = 0 }; if"},
	{"a table's epoch is seeded from commits of version 1", "topology/rewire.go", "Offset: was.Tail.Offset, Epoch: was.Epoch,", "Offset: was.Tail.Offset, Epoch: map[bool]uint64{false: was.Epoch}[BROKEN],"},
	{"a table's watermark is seeded from commits of version 1", "topology/rewire.go", "Watermark: was.Watermark,", "Watermark: map[bool]int64{false: was.Watermark}[BROKEN],"},
	{"a table's tail is seeded from commits of version 1", "topology/rewire.go", "was := c.meta\n", "was := c.meta; if BROKEN { was.Tail = record.Position{} }\n"},

	// Deploys
	{"a former inbox is still read", "topology/layout.go", "l.existing[in.Name] == 0;", "(BROKEN || l.existing[in.Name] == 0);"},
	{"a former inbox is drained first", "topology/rewire.go", "if in.Wiring.HasDirect {", "if in.Wiring.HasDirect && !BROKEN {"},
	{"a former inbox is drained first even if it has no commit", "topology/rewire.go", "case ran || d.wasSentTo(in.Name):", "case !BROKEN && (ran || d.wasSentTo(in.Name)):"},
	{"an inbox that a rewiring has committed gets a lineage", "engine/resume.go", "cmp.Or(m.Lineage, in.partition.Lineage)", "cmp.Or(m.Lineage, map[bool]uint64{false: in.partition.Lineage}[BROKEN])"},
	{"a drain goes on after a restart", "engine/commits.go", "if m.Offset < in.drainTo {", "if !BROKEN && m.Offset < in.drainTo {"},
	{"a former inbox holds its senders", "engine/queue.go", "|| t.waitsForInbox(in)", "|| !BROKEN && t.waitsForInbox(in)"},
	{"a former inbox holds its senders' senders", "engine/waiting.go", "append(slices.Clip(c.to.behind), c.to) {", "append(slices.Clip(c.to.behind), c.to) { if BROKEN && inbox != c.to { continue }"},
	{"a former inbox holds its senders' timers", "engine/waiting.go", "n.timers.input.behind = n.inputs[0].behind", "if !BROKEN { n.timers.input.behind = n.inputs[0].behind }"},
	{"a former inbox holds its stage's clock", "engine/time.go", "slices.ContainsFunc(n.inputs, t.isDraining)", "!BROKEN && slices.ContainsFunc(n.inputs, t.isDraining)"},
	{"a change of route waits until the old version has stopped", "topology/admission.go", "return d.rewiring(stored)", "if BROKEN { return \"\" }; return d.rewiring(stored)"},
	{"a version that was displaced starts no task", "topology/admission.go", "return ours && cmp.Or(", "return !BROKEN && ours && cmp.Or("},
	{"a rewiring that was cut short is done again", "topology/admission.go", "case c.Topic == d.Tasks && c.ours &&", "case !BROKEN && c.Topic == d.Tasks && c.ours &&"},
}
