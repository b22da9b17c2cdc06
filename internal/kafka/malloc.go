package kafka

/*
#include <stdlib.h>
#ifdef __GLIBC__
#include <malloc.h>
static void limit_arenas(void) { mallopt(M_ARENA_MAX, 2); }
#else
static void limit_arenas(void) {}
#endif
*/
import "C"

import "os"

// glibc gives each thread a heap of its own, and Go moves librdkafka's and pebble's
// calls from thread to thread. Each heap then stays at its own peak, which no
// budget can bound. The limit holds only if it is set before many threads exist.
func init() {
	if os.Getenv("MALLOC_ARENA_MAX") == "" {
		C.limit_arenas()
	}
}
