package state

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/goka/goka/internal/localstore"
	"github.com/goka/goka/internal/record"
)

// The cache is held to a map, through evictions, entries of all sizes and a wrap of the checkpoint's bits.
func TestTheCacheKeepsWhatIsNotStoredAndStaysInItsLimit(t *testing.T) {
	const limit = 1 << 20
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		c := newCache()
		c.stored = 1<<(32-flagBits) - 50
		c.filling = c.stored + 1
		latest, store := map[string]string{}, map[string]string{}
		var open []record.Changes
		misses, keys := 0, 10<<(2*seed%12)
		for step := range 30_000 {
			key := fmt.Append(nil, random.IntN(keys))
			c.trim(limit)
			if c.size() > limit {
				t.Fatalf("seed %d step %d: %d bytes", seed, step, c.size())
			}
			row, found := c.get(key)
			if !found {
				row = []byte(store[string(key)])
				c.add(key, row)
				misses++
			}
			if string(row) != latest[string(key)] {
				t.Fatalf("seed %d step %d: key %s is %.20q, want %.20q", seed, step, key, row, latest[string(key)])
			}
			if n := random.IntN(100); n < 70 {
				row = localstore.AppendRow(nil, record.Change{Value: bytes.Repeat([]byte{byte(step)}, random.IntN(2<<random.IntN(14)))})
				if n < 10 {
					row = nil
				}
				latest[string(key)] = string(row)
				c.put(key, row, func(entry) {})
			}
			if c.dirtyBytes > limit/8 || random.IntN(200) == 0 {
				open = append(open, c.seal())
			}
			for len(open) > 2 {
				for change := range unpack(open[0]) {
					store[change.Key] = string(localstore.AppendRow(nil, change))
				}
				c.noteStored(open[0])
				open = open[1:]
			}
		}
		if keys <= 40 && misses > keys || keys > 2000 && misses <= len(latest) {
			t.Errorf("seed %d: %d keys had %d misses", seed, keys, misses)
		}
	}
}

func TestTheCacheFollowsALimitThatShrinks(t *testing.T) {
	c := newCache()
	for i := range 200_000 {
		c.add(fmt.Append(nil, i), nil)
	}
	c.trim(512 << 10)
	if c.size() > 512<<10 || c.count < 1000 {
		t.Errorf("%d keys in %d bytes", c.count, c.size())
	}
}

func TestOnlyStoredKeysAreEvicted(t *testing.T) {
	const keys = 20_000
	c := newCache()
	var sealed record.Changes
	for i := range keys {
		c.put(fmt.Append(nil, i), []byte("\x00v"), func(entry) {})
		if i == keys/2-1 {
			sealed = c.seal()
		}
	}
	c.trim(1)
	if c.count != keys {
		t.Fatalf("%d keys are left, although none is stored", c.count)
	}
	c.noteStored(sealed)
	c.trim(1)
	if _, found := c.get(fmt.Append(nil, keys-1)); c.count != keys/2 || !found {
		t.Errorf("%d keys are left, and half are dirty", c.count)
	}
}
