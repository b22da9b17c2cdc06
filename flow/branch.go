package flow

import (
	"hash/crc32"
	"reflect"
	"runtime"
)

// A branch names the stateless steps since a source or stage. Two sides of a join that come from one
// source differ by it alone. It is only ever compared to find an exact swap, so steps may come and go.
type branch string

// through is the lineage behind a step, which is known by the name of the user's function.
func (l lineage) through(function any) lineage {
	return l.along(runtime.FuncForPC(reflect.ValueOf(function).Pointer()).Name())
}

// along is the lineage of one of a step's several results.
func (l lineage) along(name string) lineage {
	l.branch += branch(" " + name)
	return l
}

func (l lineage) checksum() uint32 { return crc32.ChecksumIEEE([]byte(l.origin + string(l.branch))) }
