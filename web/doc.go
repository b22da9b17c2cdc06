// Package web serves the probes and the inspector of processors, views and emitters,
// and has a [Router] that takes a request to the instance with its key.
//
//	mux.Handle("/healthz", web.Healthz(processor, view))
//	mux.Handle("/readyz", web.Readyz(processor, view))
//	mux.Handle("/debug/goka/", web.NewInspector(processor, view, emitter))
//
// These three ignore the request's path, so they mount anywhere. They answer only
// GET and HEAD, and change nothing. No handler has authentication of its own.
package web
