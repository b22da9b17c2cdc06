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

// through is the provenance behind a step, which is known by the name of the user's function.
// A literal has only a number, which changes places with another's when their lines do.
func (p provenance) through(function any) provenance {
	name := runtime.FuncForPC(reflect.ValueOf(function).Pointer()).Name()
	if literalName.MatchString(name) {
		return p
	}
	return p.along(name)
}

// along is the provenance of one of a step's several results.
func (p provenance) along(name string) provenance {
	p.branch += branch(" " + name)
	return p
}

func (p provenance) checksum() uint32 { return crc32.ChecksumIEEE([]byte(p.origin + string(p.branch))) }
