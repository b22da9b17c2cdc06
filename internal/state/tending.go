package state

import "github.com/goka/goka/internal/record"

// A walk goes through some of the store's keys once, beside the handlers.
type walk struct {
	last    *string // the key that it has come to
	endedIn uint64  // the checkpoint that was filling when it ended, or zero
}

// storedBy reports whether all that the walk has changed is stored with a checkpoint.
func (w *walk) storedBy(checkpoint uint64) bool { return w.endedIn != 0 && w.endedIn <= checkpoint }

// NeedsTending reports whether [Partition.Tend] has work to do.
func (p *Partition) NeedsTending() bool { return p.isAdopting() || p.isSweeping() }

func (p *Partition) isAdopting() bool { return p.plain.waiting && p.plain.adoption.endedIn == 0 }
func (p *Partition) isSweeping() bool { return !p.bookmark.Swept && p.sweep.endedIn == 0 }

// Tend attends to one key that may get no message: it adopts the key's plain record, or
// removes its orphaned entries. A walk that has ended needs a seal, even if no key is dirty.
func (p *Partition) Tend() (ended bool, err error) {
	w, step := &p.sweep, p.sweepNext
	if p.plain.first != nil && p.plain.uncovering.endedIn == 0 {
		w, step = &p.plain.uncovering, p.uncoverNext
	} else if p.isAdopting() {
		w, step = &p.plain.adoption, p.adoptNext
	}
	key, found, err := step(w.last)
	if w.last = &key; !found && err == nil {
		w.endedIn = p.cache.filling
	}
	if err == nil {
		err = p.writeIfLarge()
	}
	return w.endedIn != 0, err
}

func (p *Partition) uncoverNext(*string) (key string, found bool, err error) {
	if len(p.plain.hidden) == 0 {
		return "", false, nil
	}
	key, p.plain.hidden = p.plain.hidden[0], p.plain.hidden[1:]
	_, _, err = p.Get([]byte(key))
	return key, true, err
}

func (p *Partition) adoptNext(after *string) (key string, found bool, err error) {
	if after != nil {
		key = record.After(*after)
	}
	if key, found, err = p.local.NextPlainWrite(key); found && err == nil {
		_, _, err = p.Get([]byte(key))
	}
	return key, found, err
}

// sweepNext looks for entries that no head names. They are left when compaction
// keeps a plain record in place of a head, before any owner has adopted it.
func (p *Partition) sweepNext(after *string) (key string, found bool, err error) {
	if key, found, err = p.local.NextWithEntries(after); !found || err != nil {
		return key, false, err
	}
	value, metadata, err := p.Get([]byte(key))
	if err != nil {
		return key, true, err
	}
	set := p.Collections(key)
	if set.RemoveOrphans() && set.Err() == nil {
		p.warnOfOrphans(key)
		p.Put(key, value, &metadata)
	}
	return key, true, set.Err()
}

// maxOrphanWarnings is how many keys a task names.
const maxOrphanWarnings = 100

func (p *Partition) warnOfOrphans(key string) {
	if p.orphanWarnings++; p.orphanWarnings <= maxOrphanWarnings {
		p.logger.Warn("removing entries that belong to no collection, since a plain record has replaced their key's own record",
			"topic", p.log.Topic, "key", key)
	}
}

// endWalks follows the storing of a checkpoint. It reports whether the bookmark has changed.
func (p *Partition) endWalks(checkpoint uint64) (changed bool) {
	if p.plain.uncovering.storedBy(checkpoint) {
		p.plain.first = nil // or each start would read them all again, until one task had lasted for the whole adoption
	}
	if p.plain.adoption.storedBy(checkpoint) {
		p.plain = plainWrites{}
	}
	if changed = !p.bookmark.Swept && p.sweep.storedBy(checkpoint); changed {
		p.bookmark.Swept = true
	}
	return changed
}
