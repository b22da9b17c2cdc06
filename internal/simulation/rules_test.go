package simulation

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var breakRules = flag.Uint64("break", 0, "break each rule in turn, and give the simulation this many seeds to notice")

// A rule is a piece of the library that a promise rests on. Its change breaks it wherever BROKEN is true.
type rule struct{ name, file, code, change string }

// Each list of rules is broken only under the workloads that can notice it, which saves most of the time.
const (
	graphWorkloads = "journal|clicks|settings|baskets|sink|corrections"
	appWorkloads   = "shop|random|chains|prices|versions|merges"
)

var rules = slices.Concat(graphRules, appRules)

var graphRules = []rule{
	// Checkpoints
	{"a record is logged only after its emits", "engine/durability.go", "c.unacked.Add(1)\n", "c.unacked.Add(1)\nif BROKEN { c.unacked.Add(-1); return a.writer.Write(c.ledger.config.Context, r, &emitAck{&checkpoint{ledger: c.ledger}, from, r.Topic}) }\n"},
	{"a record is logged only after its jobs", "engine/unit.go", "i < len(jobs) &&", "!BROKEN && i < len(jobs) &&"},
	{"a record waits for the emits of earlier checkpoints", "engine/ledger.go", "case !c.logging || !l.durability", "case !c.logging && !BROKEN || !l.durability"},
	{"a checkpoint is stored and marked only once it is logged", "engine/checkpoint.go", "return c.logging && c.unlogged.Load() == 0", "for i := 0; BROKEN && c.logging && i < len(c.tables); i++ { c.tables[i].noteLogged(c.tables[i].expectedTo - 1) }; return c.logging && (BROKEN || c.unlogged.Load() == 0)"},
	{"only marked offsets are committed", "engine/commits.go", "Offset: at.through[in.feed],", "Offset: map[bool][]int64{false: at.through, true: t.through}[BROKEN][in.feed],"},
	{"a failed emit ends the task", "engine/durability.go", "func (a *emitAck) Ack(_ int64, err error) {", "func (a *emitAck) Ack(_ int64, err error) { if BROKEN { err = nil }"},
	{"a failed handler leaves no trace", "engine/policy.go", "f.Discard()\n\tif !overfull", "if !BROKEN { f.Discard() }\n\tif !overfull"},
	{"a visit succeeds only once it is committed", "engine/requests.go", "if !v.asked.Commit ||", "if BROKEN || !v.asked.Commit ||"},
	{"calls for one key do not overlap", "engine/calls.go", "if earlier != nil {", "if earlier != nil && !BROKEN {"},

	// Replays
	{"a fence skips what the value includes", "engine/handle.go", "return in.node.table != nil && r.Key != nil", "return !BROKEN && in.node.table != nil && r.Key != nil"},
	{"a new stamp keeps the key's fence", "state/partition.go", "raise(through, fence)", "if !BROKEN { raise(through, fence) }"},
	{"a commit's tail covers the fences", "state/partition.go", "if p.fences.passed(marked) {", "if BROKEN || p.fences.passed(marked) {"},
	{"a restore reads again from the tail", "state/restore.go", "if log.Owned && log.Tail.Offset <", "if !BROKEN && log.Owned && log.Tail.Offset <"},
	{"fences stay until they are passed", "state/store.go", "if p.fences.passed(changes.Through) {", "if BROKEN || p.fences.passed(changes.Through) {"},
	{"a stamp counts only in its lineage", "state/fences.go", "c.Lineage == input.Lineage", "(BROKEN || c.Lineage == input.Lineage)"},
	{"a reset drops the lineage", "engine/resume.go", "m.Offset == commit.Offset", "(BROKEN || m.Offset == commit.Offset)"},
	{"a task commits before it handles", "engine/starting.go", "if !status.upToDate {", "if BROKEN { p.task.ledger.commit.committed.commits = p.task.ledger.commit.latest.commits }; if !BROKEN && !status.upToDate {"},
	{"a store that may have missed a tombstone is rebuilt", "state/restore.go", "case b.Position.Offset < log.End &&", "case !BROKEN && b.Position.Offset < log.End &&"},

	// Batches
	{"a batch's offsets wait for its write", "engine/batches.go", "case err == nil:", "case err == nil || BROKEN:"},
	{"a write settles only the messages that it took", "engine/batches.go", "for _, c := range calls {\n\t\t\tc.done", "if BROKEN { calls = q.window }; for _, c := range calls {\nc.done"},

	// Owners
	{"a revoke drains", "engine/running.go", "if p.config.Context.Err() != nil {", "if p.config.Context.Err() != nil || BROKEN && p.revoked {"},
	{"a revoke outlasts a round of the former generation", "engine/committer.go", "if c.rounds > p.staleRounds {", "if BROKEN || c.rounds > p.staleRounds {"},
	{"each owner takes a higher epoch", "engine/resume.go", "t.epoch++", "t.epoch++; if BROKEN { t.epoch = 1 }"},
	{"an epoch that nobody recorded is overtaken", "engine/resume.go", "if !table.hasEpoch &&", "if !BROKEN && !table.hasEpoch &&"},
	{"the claim is in before any state", "engine/durability.go", "return !c.isClaim", "return BROKEN || !c.isClaim"},
	{"an owner checks where its records land", "engine/ledger.go", "logged.expectedTo); err != nil", "logged.expectedTo); err != nil && !BROKEN"},
	{"an idle owner watches the changelog's end", "engine/ledger.go", "t.logEnd), t.logEnd); err != nil", "t.logEnd), t.logEnd); err != nil && !BROKEN"},
	{"a restore ignores stale records", "state/restore.go", "if stamp.Epoch < at.Epoch {", "if !BROKEN && stamp.Epoch < at.Epoch {"},
	{"a reader of the table ignores stale records", "record/stamp.go", "stamp.Epoch < t.Epoch", "!BROKEN && stamp.Epoch < t.Epoch"},
	{"stale keys are logged again", "state/partition.go", "p.Put(key, value, &metadata)", "if !BROKEN { p.Put(key, value, &metadata) }"},
	{"the bookmark stays before a stale record", "state/stale.go", "if len(p.stale) > 0 {", "if !BROKEN && len(p.stale) > 0 {"},
	{"lost offsets are confirmed by a second survey", "engine/starting.go", "!lost ||", "BROKEN || !lost ||"},

	// Collections
	{"a change is spilled only once its head is stored", "state/collections.go", "s.Spill(p.cache.stored,", "s.Spill(map[bool]uint64{false: p.cache.stored, true: all.owner.Filling}[BROKEN],"},
	{"a head forgets a change only once its entry is stored", "state/collections.go", "s.spillCheckpoint > checkpoint {", "s.spillCheckpoint > checkpoint && !BROKEN {"},
	{"a replaced change is not spilled", "collections/set.go", "&change{value, s.owner.Filling, former.spilled}", "&change{value, map[bool]uint64{false: s.owner.Filling, true: former.checkpoint}[BROKEN && former.value != nil], former.spilled}"},
	{"a removal is kept during a spill", "collections/set.go", "pending && !former.spilled &&", "pending && (BROKEN || !former.spilled) &&"},
	{"a removed range is kept during a spill", "collections/set.go", "if spilled ||", "if spilled && !BROKEN ||"},
	{"a change waits for an earlier range over it", "collections/spill.go", "s.covering(slot) == nil", "(BROKEN || s.covering(slot) == nil)"},
	{"stale entries are logged again", "state/partition.go", "return p.repairEntry(key)", "if BROKEN { return nil }; return p.repairEntry(key)"},
	{"a failed handler's entries are taken back", "frame/frame.go", "f.Collections.Rollback(f.savepoint)", "if !BROKEN { f.Collections.Rollback(f.savepoint) }"},
	{"a full head is spilled before its message fails", "engine/policy.go", "if !overfull ||", "if BROKEN || !overfull ||"},
	{"a spill that a crash cut short is taken up again", "collections/spill.go", "case s.NeedsSpill():", "case !BROKEN && s.NeedsSpill():"},

	// Plain records
	{"a plain value keeps the key's collections", "state/plain.go", "if p.next.Epoch > 0 &&", "if !BROKEN && p.next.Epoch > 0 &&"},
	{"a plain record outlasts what an owner logs without having read it", "state/plain.go", "case w.Offset < p.plain.readBelow:", "case BROKEN || w.Offset < p.plain.readBelow:"},
	{"a plain record is adopted only once", "state/restore.go", "if stamp.Claim || stamp.Epoch > at.Epoch {", "if !BROKEN && (stamp.Claim || stamp.Epoch > at.Epoch) {"},
	{"a claim says how far its owner has read", "state/plain.go", "read = min(said, read)", "if !BROKEN { read = min(said, read) }"},
	{"a commit's tail covers the plain records that may be hidden", "state/partition.go", "first != nil && first.Offset < tail.Offset", "!BROKEN && first != nil && first.Offset < tail.Offset"},
	{"a plain tombstone's entries are removed", "collections/orphans.go", "!s.owner.NoEntries;", "!BROKEN && !s.owner.NoEntries;"},
	{"a busy owner counts its transactions' offsets", "engine/audit.go", "if end > expected {", "if !BROKEN && end > expected {"},
	{"an idle owner with transactions watches the changelog's end", "engine/audit.go", "if end > expected && !isWriting {", "if !BROKEN && end > expected && !isWriting {"},
	{"a store's position waits for the audit", "engine/audit.go", "return a.clean", "if BROKEN { return end }; return a.clean"},
	{"a stage's tail comes from its own commit", "engine/resume.go", "tail := m.Tail\n", "tail := m.Tail; if BROKEN && !table.hasFences { tail.Offset = log.End }\n"},
	{"a changed value is not marked as unchanged", "state/partition.go", "delete(p.unchanged, key)", "if !BROKEN { delete(p.unchanged, key) }"},

	// Transactions
	{"an aborted transaction is sent again", "engine/committer.go", "p.sent, p.unsure = nil,", "if BROKEN { p.succeed(now) }; p.sent, p.unsure = nil,"},
	{"a transaction in doubt is not sent again", "engine/committer.go", "errors.Is(err, record.ErrInDoubt)", "!BROKEN && errors.Is(err, record.ErrInDoubt)"},
	{"a transaction's offsets are those of its records", "engine/pending.go", "if checkpoint < p.latest.checkpoint {", "if !BROKEN && checkpoint < p.latest.checkpoint {"},

	// The loop and ids
	{"a repeated id is dropped", "record/seen.go", "func (s *Seen) HasID(id ID) bool {", "func (s *Seen) HasID(id ID) bool { if BROKEN { return false }"},
	{"a repeated digest is dropped", "record/seen.go", "return s != nil && slices.ContainsFunc(s.digests", "return !BROKEN && s != nil && slices.ContainsFunc(s.digests"},
	{"an id's floor is the committed offset", "engine/ids.go", "id.Floor = t.ledger.committed[from.input.feed].Offset", "if !BROKEN { id.Floor = t.ledger.committed[from.input.feed].Offset }"},
	{"a firing has its id in a transaction too", "engine/ids.go", "case !f.Targets.Identifies(out.Topic):", "case !f.Targets.Identifies(out.Topic) || BROKEN && f.Firing != nil && !repeats:"},
	{"an emit's index counts within its key", "engine/ids.go", "if i > 0 {", "if i > 0 && !BROKEN {"},
	{"a wall-clock timer fires only once it is stored", "engine/timers.go", "timer, now); !stored {", "timer, now); !stored && !BROKEN {"},
	{"the loop is purged a reading behind its commit", "engine/purge.go", "return below,", "if BROKEN { below = committed }; return below,"},
	{"the loop is purged by the commit that the brokers have", "engine/purge.go", "min(sent, stored)", "min(sent, stored); if BROKEN { committed = sent }"},

	// Time
	{"wall-clock timers wait for the backlog", "engine/wallclock.go", "if offsets[i] < end {", "if !BROKEN && offsets[i] < end {"},
	{"a wall-clock timer waits for ends that were read after it was due", "engine/timers.go", "now = n.timers.wall.read(t.through)", "now = n.timers.wall.read(t.through); if BROKEN && now > 0 { now = t.config.Now().UnixMilli() }"},
	{"a key's due event timers go before its message", "engine/handle.go", "err != nil || !n.hasDueEventTimer()", "err != nil || BROKEN || !n.hasDueEventTimer()"},
	{"a commit carries the watermark", "eventtime/clock.go", "p.Watermark, p.Fired = max(", "if BROKEN { watermark = 0 }; p.Watermark, p.Fired = max("},
	{"a fenced key keeps its stamp's watermark", "engine/time.go", "n.table.KeyWatermark(key)", "map[bool]int64{false: n.table.KeyWatermark(key)}[BROKEN]"},
	{"a partition takes over the watermark of passed fences", "state/partition.go", "if !p.fences.passed(through) {", "if BROKEN || !p.fences.passed(through) {"},
	{"the watermark follows the slowest sender", "eventtime/senders.go", "all.Idle || at < all.Slowest", "all.Idle || (at < all.Slowest) != BROKEN"},
	{"a sender without a commit holds the watermark back", "eventtime/reading.go", "c := r.commitAt(group, Place{topic, int32(partition)})", "c := r.commitAt(group, Place{topic, int32(partition)}); if BROKEN && c.offset == record.NoOffset { continue }"},
	{"senders' commits are read before the end", "eventtime/watcher.go", "if r.ends, err = brokers.Ends(w.topics(r.commits, notes)); err != nil", "if r.ends, err = brokers.Ends(w.topics(r.commits, notes)); BROKEN { r.commits, _ = w.readCommits(brokers) } else if err != nil"},
	{"the watermark rises only once that end is handled", "eventtime/clock.go", "in.awaited[0].End <= handled", "(BROKEN || in.awaited[0].End <= handled)"},
}

// TestEachBrokenRuleIsNoticed builds the simulation once, with a switch in each rule.
func TestEachBrokenRuleIsNoticed(t *testing.T) {
	sources := switchableSources(t)
	if *breakRules == 0 {
		t.Skip("the rules still fit the code; use -break to break them")
	}
	binary := buildWith(t, sources)
	for i, r := range rules {
		t.Run(r.name, func(t *testing.T) {
			kinds := graphWorkloads
			if i >= len(graphRules) {
				kinds = appWorkloads
			}
			run := exec.CommandContext(t.Context(), binary, "-test.run=KeepsThePromises", fmt.Sprint("-seeds=", *breakRules), "-workload="+kinds)
			run.Env = append(os.Environ(), fmt.Sprint("BROKEN_RULE=", i))
			output, _ := run.CombinedOutput() // it is meant to fail
			if verdict := regexp.MustCompile(`seed \d+: .{1,150}`).Find(output); verdict != nil {
				t.Logf("%s", verdict)
			} else {
				t.Errorf("no seed noticed:\n%s", output)
			}
		})
	}
}

// switchableSources returns the files that must differ, by their paths.
func switchableSources(t *testing.T) map[string]string {
	t.Helper()
	sources := map[string]string{}
	for i, r := range rules {
		path, err := filepath.Abs(filepath.Join("..", r.file))
		must(t, err)
		if sources[path] == "" {
			source, err := os.ReadFile(path)
			must(t, err)
			sources[path] = string(source)
		}
		if count := strings.Count(sources[path], r.code); count != 1 {
			t.Fatalf("the code of the rule %q occurs %d times in %s", r.name, count, r.file)
		}
		change := strings.ReplaceAll(r.change, "BROKEN", "(brokenRule == "+strconv.Quote(strconv.Itoa(i))+")")
		sources[path] = strings.Replace(sources[path], r.code, change, 1)
		sources[filepath.Join(filepath.Dir(path), "broken.go")] = fmt.Sprintf(
			"package %s\nimport \"os\"\nvar brokenRule = os.Getenv(\"BROKEN_RULE\")", filepath.Base(filepath.Dir(path)))
	}
	return sources
}

func buildWith(t *testing.T, sources map[string]string) (binary string) {
	t.Helper()
	dir, replacements := t.TempDir(), map[string]string{}
	for path, source := range sources {
		replacements[path] = filepath.Join(dir, fmt.Sprint(len(replacements), ".go"))
		must(t, os.WriteFile(replacements[path], []byte(source), 0o600))
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replacements})
	must(t, err)
	overlayPath, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "simulation.test")
	must(t, os.WriteFile(overlayPath, overlay, 0o600))
	if output, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", overlayPath, "-o", binary).CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	return binary
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
