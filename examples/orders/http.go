package main

import (
	"encoding/json"
	"io"
	"net/http"

	"github.com/goka/goka"
)

func show(view *goka.View[Order]) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch order, found, err := view.Get(r.PathValue("id")); {
		case err != nil: // such as goka.ErrRestoring
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		case !found:
			http.NotFound(w, r)
		default:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(order) // a client that has left needs no answer
		}
	}
}

// accept writes a request's body to a topic, and answers once Kafka has it.
func accept[T any](emitter *goka.Emitter, topic goka.Source[T]) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var value T
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 4096))
		if err == nil {
			value, err = topic.Codec().Decode(body)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		} else if err := emitter.EmitSync(r.Context(), topic.Message(r.PathValue("id"), value)); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		} else {
			w.WriteHeader(http.StatusAccepted)
		}
	}
}
