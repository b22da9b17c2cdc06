package kafka

/*
#include <stdlib.h>
#ifdef __GLIBC__
#include <malloc.h>
static void limit_arenas(int n) { mallopt(M_ARENA_MAX, n); }
#else
static void limit_arenas(int n) {}
#endif
*/
import "C"

import (
	"os"
	"runtime"
	"strings"
)

// glibc keeps up to eight heaps for each core, and Go moves librdkafka's and pebble's
// calls from thread to thread. Each heap then stays at its own peak, which no
// budget can bound. The limit holds only if it is set before many threads exist.
func init() {
	if os.Getenv("MALLOC_ARENA_MAX") == "" && !strings.Contains(os.Getenv("GLIBC_TUNABLES"), "arena_max") {
		C.limit_arenas(C.int(max(runtime.GOMAXPROCS(0), 2)))
	}
}
