package state

import (
	"errors"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/goka/goka/internal/record"
)

// The table grows through several filters, on a store that held keys already, until it is too large for one.
func TestNewKeysAreSparedTheStoreAndNoStoredKeyIsMissed(t *testing.T) {
	const limit, keys = 512 << 10, 120_000
	p, err := Open(storeAt10(t), changelog("id", 0, 10), noon, nil)
	get := func(key string) string {
		p.Trim(limit)
		value, _, getErr := p.Get([]byte(key))
		if err := errors.Join(err, getErr); err != nil {
			t.Fatal(err)
		}
		return string(value)
	}
	random := rand.New(rand.NewPCG(1, 1))
	var readInVain int64
	for i := range keys {
		key, before := strconv.Itoa(i), p.misses
		if get(key) != "" {
			t.Fatal("a new key has a value:", key)
		}
		if i < keys/4 {
			readInVain += p.misses - before
		}
		p.Put(key, []byte(key), new(record.KeyMetadata))
		if old := strconv.Itoa(random.IntN(i + 1)); get(old) != old {
			t.Fatalf("key %s is missed after %d keys", old, i)
		}
		if i%500 == 0 {
			err = p.Store(p.Seal(nil, 0), 0)
		}
	}
	if get("k") != "v" || readInVain > keys/4/10 || !p.filter.hopeless {
		t.Errorf("k is %q; %d of the first new keys were read; hopeless: %t", get("k"), readInVain, p.filter.hopeless)
	}
}
