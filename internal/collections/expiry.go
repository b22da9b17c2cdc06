package collections

import (
	"iter"

	"github.com/goka/goka/internal/record"
)

func (m *member) expirySlot(at int64, key string) string { return m.expiries.From + Int64Key(at) + key }

func (m *member) parseExpiry(slot string) (at int64, key string) {
	rest := slot[len(m.expiries.From):]
	return KeyInt64(rest), rest[min(int64KeyBytes, len(rest)):]
}

func (s *Set) forgetExpiry(m *member, key string, entry []byte) {
	if expires, _ := split(entry); expires != 0 {
		s.remove(&m.expiries, m.expirySlot(expires, key))
	}
}

type expiry struct {
	slot, entrySlot string
	current         bool // the entry is still there, and still has this expiry
}

func (s *Set) expired(m *member, now int64) iter.Seq[expiry] {
	return func(yield func(expiry) bool) {
		if m.expiresAt == 0 || m.expiresAt > now {
			return
		}
		for slot := range s.scan(&m.expiries, m.expiries.Below(m.expirySlot(now+1, "")), false) {
			at, key := m.parseExpiry(slot)
			expires, _ := split(s.get(&m.entries, m.entries.From+key))
			if !yield(expiry{slot, m.entries.From + key, expires == at}) {
				return
			}
		}
	}
}

// Expire removes entries that have expired, until the pending changes pass pendingLimit, and so need a spill.
// The set never grows past maxBytes. It reports whether it has changed anything.
func (s *Set) Expire(now int64, pendingLimit, maxBytes int) (changed bool) {
	for _, m := range s.members {
		if m.expiresAt == 0 || m.expiresAt > now {
			continue
		}
		done, left := record.Interval{From: m.expiries.From}, m.counts
		for e := range s.expired(m, now) {
			growth := 3 * fieldBytes(len(e.slot)+1) // its removal, and the range's two ends
			if s.pendingBytes > max(pendingLimit, smallBytes) || s.Size()+growth > maxBytes {
				break
			}
			done.To = record.After(e.slot)
			if e.current {
				s.remove(&m.entries, e.entrySlot)
				left.length--
			}
		}
		if !done.Empty() {
			s.removeRange(&m.expiries, done)
		}
		left.expiresAt = 0
		for slot := range s.scan(&m.expiries, m.expiries.Interval, false) {
			left.expiresAt, _ = m.parseExpiry(slot)
			break
		}
		if !done.Empty() || left != m.counts {
			s.changeCounts(m, left)
			changed = true
		}
	}
	return changed
}
