package collections

// A Table is a local copy that is read outside a handler.
type Table interface {
	// ReadCollections passes a key's set, which may be nil, and the time to read. It says where an error arose.
	ReadCollections(key string, read func(set *Set, now int64) error) error
}

// A Reader is a public view or reader, whatever the type of its values.
type Reader interface{ table() Table }

// A ReaderPart makes the public type that embeds it a [Reader].
type ReaderPart struct{ of Table }

// NewReaderPart returns the part for a reader of t.
func NewReaderPart(t Table) ReaderPart { return ReaderPart{t} }

func (p ReaderPart) table() Table { return p.of }

// Read is [Table.ReadCollections] for a reader.
func Read(r Reader, key string, read func(set *Set, now int64) error) error {
	return r.table().ReadCollections(key, read)
}

// DecodePart decodes an entry that is a part of a key's value, by the table's own codec. The reader's values must be of type T.
func DecodePart[T any](r Reader, data []byte) (T, error) {
	return r.table().(interface{ Decode([]byte) (T, error) }).Decode(data)
}
