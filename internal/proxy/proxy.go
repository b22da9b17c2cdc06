// Package proxy stands between Kafka clients and one broker on loopback, and
// cuts or slows their links on demand.
package proxy

import (
	"encoding/binary"
	"io"
	"net"
	"slices"
	"sync"
	"time"
)

// Everyone stands for all clients.
const Everyone = ""

// A Cut is a way in which a link fails.
type Cut int

const (
	// Hold keeps connections open and their bytes back, and delivers them late.
	Hold Cut = iota + 1

	// Drop closes connections, and new ones too.
	Drop
)

// A Proxy tells clients apart by the client id in their first request. So a
// broker needs to advertise only this one address.
type Proxy struct {
	listener net.Listener
	running  sync.WaitGroup

	mu      sync.Mutex
	changed *sync.Cond
	target  string
	cuts    map[string]Cut
	rates   map[string]int // bytes a second
	links   map[*link]bool
	closed  bool
}

type link struct {
	client string
	ends   []net.Conn
}

// New listens on a free port. Nothing gets through until [Proxy.Forward] is called.
func New() (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: listener, cuts: map[string]Cut{}, rates: map[string]int{}, links: map[*link]bool{}}
	p.changed = sync.NewCond(&p.mu)
	p.running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			p.running.Go(func() { p.serve(conn) })
		}
	})
	return p, nil
}

// Addr returns the address for the broker to advertise.
func (p *Proxy) Addr() net.Addr { return p.listener.Addr() }

// Forward sets the address at which the broker really listens.
func (p *Proxy) Forward(target string) { p.change(func() { p.target = target }) }

// Listen returns a listener for a broker in this process, which claims the proxy's address.
func (p *Proxy) Listen() (net.Listener, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p.Forward(listener.Addr().String())
	return disguised{listener, p.Addr()}, nil
}

type disguised struct {
	net.Listener
	addr net.Addr
}

func (d disguised) Addr() net.Addr { return d.addr }

// Cut fails the links of a client id, or of [Everyone], until Mend is called.
func (p *Proxy) Cut(client string, cut Cut) { p.change(func() { p.cuts[client] = cut }) }

// Mend ends a cut.
func (p *Proxy) Mend(client string) { p.change(func() { delete(p.cuts, client) }) }

// Throttle limits how fast each link of a client id carries requests. Zero lifts the limit.
func (p *Proxy) Throttle(client string, bytesPerSecond int) {
	p.change(func() { p.rates[client] = bytesPerSecond })
}

// Close ends all connections.
func (p *Proxy) Close() {
	p.change(func() { p.closed = true })
	_ = p.listener.Close()
	p.running.Wait()
}

func (p *Proxy) change(apply func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	apply()
	for l := range p.links {
		if p.cutOf(l) == Drop {
			l.close()
		}
	}
	p.changed.Broadcast()
}

func (p *Proxy) cutOf(l *link) Cut {
	if p.closed {
		return Drop
	}
	return max(p.cuts[Everyone], p.cuts[l.client])
}

func (l *link) close() {
	for _, end := range l.ends {
		_ = end.Close()
	}
}

func (p *Proxy) serve(client net.Conn) {
	l := &link{ends: []net.Conn{client}}
	var target string
	p.change(func() { p.links[l], target = true, p.target })
	defer p.change(func() { delete(p.links, l); l.close() })

	// A request starts with its size, key, version, correlation id and client id.
	head := make([]byte, 14)
	if _, err := io.ReadFull(client, head); err != nil {
		return
	}
	id := make([]byte, max(int16(binary.BigEndian.Uint16(head[12:])), 0))
	if _, err := io.ReadFull(client, id); err != nil {
		return
	}
	broker, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	p.change(func() { l.client, l.ends = string(id), append(l.ends, broker) })

	var replies sync.WaitGroup
	replies.Go(func() {
		_, _ = io.Copy(gate{p, l, client}, broker)
		_ = client.Close()
	})
	requests := throttled{gate{p, l, broker}}
	if _, err := requests.Write(slices.Concat(head, id)); err == nil {
		_, _ = io.Copy(requests, client)
	}
	_ = broker.Close()
	replies.Wait()
}

// A gate is one direction of a link.
type gate struct {
	proxy *Proxy
	link  *link
	to    io.Writer
}

func (g gate) Write(data []byte) (int, error) {
	g.proxy.mu.Lock()
	for g.proxy.cutOf(g.link) == Hold {
		g.proxy.changed.Wait()
	}
	g.proxy.mu.Unlock()
	return g.to.Write(data)
}

// throttled is a gate that keeps to its client's rate.
type throttled struct{ gate }

func (t throttled) Write(data []byte) (int, error) {
	t.proxy.mu.Lock()
	rate := t.proxy.rates[t.link.client]
	t.proxy.mu.Unlock()
	if rate > 0 {
		time.Sleep(time.Duration(len(data)) * time.Second / time.Duration(rate))
	}
	return t.gate.Write(data)
}
