package kafkatest

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/goka/goka/internal/wait"
)

// A Relay stands before a single broker on loopback, counts requests, and holds back those of one kind.
// It puts its own address into the broker's answers, so it works on any broker as that is set up.
type Relay struct {
	Brokers []string
	Held    atomic.Int64 // how many requests it has held

	holding atomic.Pointer[kmsg.Key]
	counts  [kmsg.MaxKey + 1]atomic.Int64
}

// Relay starts one, which ends with the test.
func (c *Cluster) Relay() *Relay {
	broker, err := netip.ParseAddrPort(c.Brokers[0])
	if err != nil || len(c.Brokers) > 1 || !broker.Addr().IsLoopback() {
		c.t.Skip("needs a single broker on loopback")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(c.t, err)
	r := &Relay{Brokers: []string{listener.Addr().String()}}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			running.Go(func() { r.serve(ctx, client, broker) })
		}
	})
	c.t.Cleanup(func() {
		cancel()
		_ = listener.Close()
		running.Wait()
	})
	return r
}

// Hold keeps requests with an API key from the broker, and so all that follow on their connections.
func (r *Relay) Hold(key kmsg.Key) { r.holding.Store(&key) }

// Release passes them on.
func (r *Relay) Release() { r.holding.Store(nil) }

// TakeCounts returns how many requests of each kind have come since the last call.
func (r *Relay) TakeCounts() map[string]int {
	counts := map[string]int{}
	for key := range r.counts {
		if n := r.counts[key].Swap(0); n > 0 {
			counts[kmsg.NameForKey(int16(key))] = int(n)
		}
	}
	return counts
}

func (r *Relay) serve(ctx context.Context, client net.Conn, address netip.AddrPort) {
	broker, err := net.Dial("tcp", address.String())
	if err != nil {
		_ = client.Close()
		return
	}
	ctx, hangUp := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { _, _ = client.Close(), broker.Close() })
	var answering sync.WaitGroup
	defer answering.Wait()
	defer hangUp()

	theirs, ours := hostAndPort(address), hostAndPort(netip.MustParseAddrPort(r.Brokers[0]))
	answering.Go(func() {
		defer hangUp()
		copyFrames(client, broker, func(answer []byte) []byte { return bytes.ReplaceAll(answer, theirs, ours) })
	})
	copyFrames(broker, client, func(request []byte) []byte {
		key := kmsg.Key(binary.BigEndian.Uint16(request))
		r.counts[key].Add(1)
		passes := func() bool {
			held := r.holding.Load()
			return held == nil || *held != key
		}
		if !passes() {
			r.Held.Add(1)
			_ = wait.Until(ctx, passes) // or the connection has closed
		}
		return request
	})
}

// hostAndPort returns an address as it stands in an answer.
func hostAndPort(address netip.AddrPort) []byte {
	return binary.BigEndian.AppendUint32([]byte(address.Addr().String()), uint32(address.Port()))
}

func copyFrames(to io.Writer, from io.Reader, change func(frame []byte) []byte) {
	for size := uint32(0); binary.Read(from, binary.BigEndian, &size) == nil; {
		frame := make([]byte, size)
		if _, err := io.ReadFull(from, frame); err != nil {
			return
		}
		frame = change(frame)
		if _, err := to.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(frame))), frame...)); err != nil {
			return
		}
	}
}
