// Package hidden lets the library's packages reach into one another's public types
// with no exported plumbing, which would be promised for good.
//
// A type embeds a [Part] through an unexported alias. That gives it no exported
// field or method, and only this package can call the methods that it does get.
// A type that other packages must make without an allocation is defined as a
// Part instead, and they convert to and from it.
package hidden

// A Part holds a value.
type Part[T any] struct{ value T }

func (p Part[T]) get() T     { return p.value }
func (p *Part[T]) set(v T)   { p.value = v }
func (p *Part[T]) addr() any { return &p.value }

// A Holder is a type that embeds a Part.
type Holder[T any] interface{ get() T }

// A Pointer points to a Holder of any type.
type Pointer interface{ addr() any }

// New returns a part that holds v.
func New[T any](v T) Part[T] { return Part[T]{v} }

// Get returns a copy of what h holds.
func Get[T any, H Holder[T]](h H) T { return h.get() }

// Set replaces what h holds.
func Set[T any](h interface{ set(T) }, v T) { h.set(v) }

// In returns the address of what p holds.
func In[T any](p *Part[T]) *T { return &p.value }

// Addr is [In] for a caller that cannot name the part. P is the pointer's type, or an interface that it implements.
func Addr[P any](p Pointer) P { return p.addr().(P) }
