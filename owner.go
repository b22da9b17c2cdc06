package goka

import (
	"context"
	"fmt"
	"net"
	"regexp"
	"strconv"

	"github.com/goka/goka/internal/config"
	"github.com/goka/goka/internal/processor"
	"github.com/goka/goka/internal/topology"
)

// ErrNoOwner is wrapped by the error of [Processor.Owner] while a key's partition is between two
// owners, or the brokers cannot be asked. It is worth asking again.
var ErrNoOwner = processor.ErrNoOwner

// WithAdvertise gives the host:port at which other instances can reach this one, for [Processor.Owner].
// Each instance needs an address of its own. The library does not listen there.
//
// The inputs' writers must then use the declared partitioner. A key in another partition stops the processor.
func WithAdvertise(address string) Option {
	return config.NewOption("WithAdvertise", checkAdvertised(address), func(c *config.Config) { c.Advertise = address }, config.Processor)
}

var hostName = regexp.MustCompile(`^[\w.:-]{1,253}$`)

func checkAdvertised(address string) error {
	host, port, err := net.SplitHostPort(address)
	if err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		return fmt.Errorf("%q is a wildcard, which is the same for all instances: give this one's own name or IP address", address)
	}
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || !hostName.MatchString(host) {
		return fmt.Errorf("%q is not a host and a port number, such as 10.0.0.7:8080", address)
	}
	return nil
}

// Owner returns what the instance that runs a key's partition of a table has given to [WithAdvertise],
// and whether that is this instance. It never names a standby.
//
// The answer is up to half a second old, and an instance that has crashed is named until the group
// notices. So the instance that is asked must check too: its [Local] reader fails for a key that it does not have.
func (p *Processor) Owner(ctx context.Context, table TableTopic, key string) (address string, local bool, err error) {
	return p.engine.Owner(ctx, topology.TopicOf(table), key)
}
