package engine

import (
	"fmt"
	"testing"
	"time"

	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

func TestAFullCacheAndTheWritesThatWaitStayWithinOneShare(t *testing.T) {
	const share = 4 << 20
	task := begunTask(t, topology.Node{Inputs: make([]topology.Input, 1), Table: &topology.Topic{Name: "table"}}, time.Now)
	l, table := &task.ledger, task.tables[0]
	fits := func() (writes int64) {
		l.filling.bytes = 0
		for task.memory.set(share, share, l); !task.memory.isFull(l.fillingLoad()); task.memory.set(share, share, l) {
			l.filling.bytes += 1000
		}
		return l.filling.bytes
	}
	if writes := fits(); writes < share/2 {
		t.Errorf("beside an empty cache, a checkpoint takes only %d bytes of writes", writes)
	}

	for i := range share / 100 {
		table.Put(fmt.Sprint(i), make([]byte, 100), new(record.KeyMetadata))
	}
	if err := table.Store(table.Seal(task.through, 0), 1); err != nil {
		t.Fatal(err)
	}
	writes := fits()
	if cached := table.Need(false); cached+writes > share || cached < share/2 || writes < share/8 {
		t.Errorf("of %d bytes, the cache has %d and the writes %d", share, cached, writes)
	}
}
