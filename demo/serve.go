package demo

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/goka/goka"
)

// Serve prints a listener's URL and serves it, beside the parts of a service, until
// ctx ends or one of them fails. It then closes the emitter.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler, emitter *goka.Emitter, parts ...func(context.Context) error) error {
	fmt.Printf("http://%s\n", listener.Addr())
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	running, ctx := errgroup.WithContext(ctx)
	for _, part := range parts {
		running.Go(func() error { return part(ctx) })
	}
	running.Go(func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	<-ctx.Done()
	closing, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return errors.Join(server.Shutdown(closing), running.Wait(), emitter.Close(closing))
}
