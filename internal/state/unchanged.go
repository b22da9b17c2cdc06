package state

import (
	"slices"
	"strings"

	"github.com/goka/goka/internal/record"
)

// unchangedBytes is the memory that noting a key takes, beside its name.
const unchangedBytes = 48

// noteUnchanged is for a key that becomes dirty with the value that it has. If its
// last record is not stored yet, that may still be lost on its way to the changelog.
func (p *Partition) noteUnchanged(key string, isStored bool) {
	if p.unchanged == nil {
		p.unchanged = map[string]bool{}
	}
	p.unchanged[strings.Clone(key)] = isStored
	p.cache.dirtyBytes += unchangedBytes + int64(len(key))
}

// withUnchanged adds the header that tells readers of the table that a record has nothing new for them.
func (p *Partition) withUnchanged(out *record.Outgoing, changes record.Changes, key string) {
	isStored, unchanged := changes.Unchanged[key]
	if !unchanged {
		return
	}
	lag := p.log.CompactionLag
	if _, isStale := p.stale[key]; isStale || !isStored && p.cache.stored+1 < changes.Number {
		lag = 0 // the log may lack the key's last record, so a reader must not count on having met it
	}
	headers := out.Headers
	if out.Headers = append(slices.Clip(headers), record.Unchanged(lag)); out.Size() > p.log.MaxRecordBytes {
		out.Headers = headers
	}
}
