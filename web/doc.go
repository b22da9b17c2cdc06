// Package web serves the probes and the inspector of processors, views and emitters.
//
//	mux.Handle("/healthz", web.Healthz(processor, view))
//	mux.Handle("/readyz", web.Readyz(processor, view))
//	mux.Handle("/debug/goka/", web.NewInspector(processor, view, emitter))
//
// The handlers ignore the request's path, so they mount anywhere. They answer only
// GET and HEAD, change nothing, and have no authentication of their own.
package web
