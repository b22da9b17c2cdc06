package flow

import (
	"bytes"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/window"
)

// These are stored formats, and docs/formats.md lists them.

// nothing is the value of an event that is only counted, and of a subscriber.
type nothing struct{}

type nothingCodec struct{}

func (nothingCodec) Encode(nothing) ([]byte, error) { return nil, nil }
func (nothingCodec) Decode([]byte) (nothing, error) { return nothing{}, nil }

func changeCodec[T any](c codec.Codec[T]) codec.Codec[Change[T]] {
	return fieldCodec[Change[T]]{
		"changes of " + describe(c),
		func(w *writer, v Change[T]) {
			write(w, c, v.Before)
			write(w, c, v.After)
		},
		func(r *reader) Change[T] { return Change[T]{readOptional(r, c), readOptional(r, c)} },
	}
}

func referringCodec[T any](c codec.Codec[T]) codec.Codec[referring[T]] {
	return fieldCodec[referring[T]]{
		"keys with " + describe(c),
		func(w *writer, v referring[T]) {
			w.bytes([]byte(v.to))
			write(w, c, &v.row)
		},
		func(r *reader) referring[T] { return referring[T]{r.text(), read(r, c)} },
	}
}

func datedCodec[T any](c codec.Codec[T]) codec.Codec[dated[T]] {
	return fieldCodec[dated[T]]{
		"times with " + describe(c),
		func(w *writer, v dated[T]) {
			w.time(v.at)
			write(w, c, &v.event)
		},
		func(r *reader) dated[T] { return dated[T]{r.time(), read(r, c)} },
	}
}

func resultCodec[A any](c codec.Codec[A]) codec.Codec[window.Result[A]] {
	return fieldCodec[window.Result[A]]{
		"windows of " + describe(c),
		func(w *writer, v window.Result[A]) {
			write(w, c, &v.Value)
			for _, span := range append([]window.Span{v.Span}, v.Replaces...) {
				w.time(span.Start)
				w.time(span.End)
			}
		},
		func(r *reader) window.Result[A] {
			v := window.Result[A]{Value: read(r, c), Span: window.Span{Start: r.time(), End: r.time()}}
			for r.fields.More() && r.err == nil {
				v.Replaces = append(v.Replaces, window.Span{Start: r.time(), End: r.time()})
			}
			return v
		},
	}
}

func requestCodec() codec.Codec[request] {
	return fieldCodec[request]{
		"requests",
		func(w *writer, v request) {
			w.bytes([]byte{byte(v.kind)})
			w.bytes([]byte(v.leftKey))
		},
		func(r *reader) request { return request{requestKind(r.bytes(1)[0]), r.text()} },
	}
}

func answerCodec[R any](c codec.Codec[R]) codec.Codec[answer[R]] {
	return fieldCodec[answer[R]]{
		"answers with " + describe(c),
		func(w *writer, v answer[R]) {
			w.bytes([]byte(v.key))
			write(w, c, v.row)
		},
		func(r *reader) answer[R] { return answer[R]{r.text(), readOptional(r, c)} },
	}
}

func publicationCodec[R any](c codec.Codec[R]) codec.Codec[publication[R]] {
	return fieldCodec[publication[R]]{
		"publications of " + describe(c),
		func(w *writer, v publication[R]) {
			if v.storedRow != nil {
				w.bytes(v.storedRow)
			} else {
				write(w, c, v.row)
			}
			write(w, codec.String(), v.next)
			w.flag(v.again)
			for _, key := range v.few {
				w.bytes([]byte(key))
			}
		},
		func(r *reader) publication[R] {
			ahead := *r
			v := publication[R]{row: readOptional(r, c), next: readOptional(r, codec.String())}
			if stored, present := ahead.optionalBytes(); present {
				v.storedRow = bytes.Clone(stored)
			}
			_, v.again = r.optionalBytes()
			for r.fields.More() && r.err == nil {
				v.few = append(v.few, r.text())
			}
			return v
		},
	}
}
