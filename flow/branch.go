package flow

import (
	"hash/crc32"
	"reflect"
	"regexp"
	"runtime"
)

// A branch names the stateless steps since a source or stage. Two sides of a join that come from one
// source differ by it alone. It is only ever compared to find an exact swap, so steps may come and go.
type branch string

// literalName matches what the compiler calls a function literal, as in main.build.func2 or main.build.func2.1.
var literalName = regexp.MustCompile(`\.(func)?\d+$`)

// through is the lineage behind a step, which is known by the name of the user's function.
// A literal has only a number, which changes places with another's when their lines do.
func (l lineage) through(function any) lineage {
	name := runtime.FuncForPC(reflect.ValueOf(function).Pointer()).Name()
	if literalName.MatchString(name) {
		return l
	}
	return l.along(name)
}

// along is the lineage of one of a step's several results.
func (l lineage) along(name string) lineage {
	l.branch += branch(" " + name)
	return l
}

func (l lineage) checksum() uint32 { return crc32.ChecksumIEEE([]byte(l.origin + string(l.branch))) }
