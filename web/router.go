package web

import (
	"errors"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	"github.com/goka/goka"
)

// forwardedHeader holds the table's name. It marks a request that has made its one hop, and the owner's answer to it.
const forwardedHeader = "Goka-Forwarded"

// A Router takes each request to the instance that has its key. It answers 503, with
// Retry-After, while the key has no owner or that one cannot be reached.
//
// A request is forwarded at most once, as it came, and with TLS if it came so. All instances must
// therefore mount the router at the same path, on the address that they give to [goka.WithAdvertise].
type Router struct {
	// Transport may be replaced before the first request, for example to trust a private authority.
	// The default uses no proxy, and waits two seconds for a connection and ten for an answer.
	Transport http.RoundTripper

	processor *goka.Processor
	table     goka.TableTopic
	key       func(*http.Request) string
	local     http.Handler
}

// NewRouter returns a router that gives the requests for this instance's keys of a table to local.
// That usually reads through [goka.Local], and should answer 503 if the read fails.
// The function key must leave the request's body unread.
func NewRouter(p *goka.Processor, table goka.TableTopic, key func(*http.Request) string, local http.Handler) *Router {
	transport := &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 2 * time.Second}).DialContext,
		TLSHandshakeTimeout: 2 * time.Second, ResponseHeaderTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: 64, IdleConnTimeout: 30 * time.Second, DisableCompression: true,
	}
	return &Router{transport, p, table, key, local}
}

func (router *Router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	forwarded := r.Header.Get(forwardedHeader) != ""
	if forwarded {
		w.Header().Set(forwardedHeader, router.table.Name())
	}
	switch address, local, err := router.processor.Owner(r.Context(), router.table, router.key(r)); {
	case err != nil:
		askAgain(w, r, err)
	case local:
		router.local.ServeHTTP(w, r)
	case forwarded:
		askAgain(w, r, errors.New("the key's partition has just moved"))
	default:
		router.forward(w, r, address)
	}
}

func (router *Router) forward(w http.ResponseWriter, r *http.Request, address string) {
	asSent, err := url.ParseRequestURI(r.RequestURI) // r.URL may have lost a prefix
	if err != nil {
		asSent = r.URL
	}
	target := &url.URL{Scheme: "http", Host: address, Path: asSent.Path, RawPath: asSent.RawPath, RawQuery: asSent.RawQuery}
	if r.TLS != nil {
		target.Scheme = "https"
	}
	proxy := httputil.ReverseProxy{
		Transport: router.Transport, ErrorHandler: askAgain,
		Rewrite: func(request *httputil.ProxyRequest) {
			request.Out.URL = target
			request.Out.Header["X-Forwarded-For"] = r.Header["X-Forwarded-For"]
			request.SetXForwarded()
			request.Out.Header.Set(forwardedHeader, router.table.Name())
		},
		ModifyResponse: func(answer *http.Response) error {
			// Another program may have the address by now, and its 404 would pass for an absent key.
			if answer.Header.Get(forwardedHeader) != router.table.Name() {
				return errors.New("the owner's address answers " + answer.Status + ", but not from this table's router")
			}
			answer.Header.Del(forwardedHeader)
			return nil
		},
	}
	proxy.ServeHTTP(w, r)
}

func askAgain(w http.ResponseWriter, _ *http.Request, cause error) {
	w.Header().Set("Retry-After", "1")
	http.Error(w, printable(cause.Error()), http.StatusServiceUnavailable)
}
