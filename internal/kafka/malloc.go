package kafka

/*
#include <stdlib.h>
#ifdef __GLIBC__
#include <malloc.h>
static void limit_arenas(int n) { mallopt(M_ARENA_MAX, n); }
static void map_from(int bytes) { mallopt(M_MMAP_THRESHOLD, bytes); mallopt(M_TRIM_THRESHOLD, 2 * bytes); }
#else
static void map_from(int bytes) {}
static void limit_arenas(int n) {}
#endif
*/
import "C"

import (
	"os"
	"runtime"
	"strings"
	"sync"
)

// glibc keeps up to eight heaps for each core, and Go moves librdkafka's and pebble's
// calls from thread to thread. Each heap then stays at its own peak, which no
// budget can bound. The limit holds only if it is set before many threads exist.
func init() {
	if os.Getenv("MALLOC_ARENA_MAX") == "" && !strings.Contains(os.Getenv("GLIBC_TUNABLES"), "arena_max") {
		C.limit_arenas(C.int(max(runtime.GOMAXPROCS(0), 2)))
	}
}

// largeRecordBytes is from what size on a record's copies in C must go back to the system when they are freed.
const largeRecordBytes = 4 << 20

// Once glibc has freed a large block, it takes all of that size from its heaps, and each keeps several.
// A fixed threshold prevents that. It costs page faults, so it waits for the first large record.
var returnLargeBlocks = sync.OnceFunc(func() {
	if os.Getenv("MALLOC_MMAP_THRESHOLD_") == "" && !strings.Contains(os.Getenv("GLIBC_TUNABLES"), "mmap_threshold") {
		C.map_from(largeRecordBytes)
	}
})

func noteRecordBytes(bytes int64) {
	if bytes >= largeRecordBytes {
		returnLargeBlocks()
	}
}
