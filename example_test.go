package goka_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/twmb/franz-go/pkg/kfake"
	"golang.org/x/sync/errgroup"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/storage"
)

// A processor counts clicks, which an emitter sends and a view reads back.
func ExampleNewProcessor() {
	broker := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(4, "clicks")) // stands in for Kafka
	defer broker.Close()
	brokers := broker.ListenAddrs()
	dir, err := os.MkdirTemp("", "state")
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	clicks := goka.NewStream("clicks", codec.String())
	counts := goka.NewTable("counter-table", codec.Int64())
	count := func(ctx *goka.Context[int64], _ string) error {
		ctx.SetValue(ctx.Value() + 1)
		return nil
	}
	processor, err := goka.NewProcessor(brokers, goka.Define("counter", counts).Input(goka.On(clicks, count)), goka.WithStateDir(dir))
	if err != nil {
		log.Panic(err)
	}
	view, err := goka.NewView(brokers, counts, goka.WithStateDir(dir))
	if err != nil {
		log.Panic(err)
	}
	emitter, err := goka.NewEmitter(brokers)
	if err != nil {
		log.Panic(err)
	}

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	view.OnChange(func(c goka.Change[int64]) {
		if c.Value == 3 {
			fmt.Println(c.Key, "has", c.Value, "clicks")
			stop()
		}
	})
	service, ctx := errgroup.WithContext(ctx)
	service.Go(func() error { return processor.Run(ctx) })
	service.Go(func() error { return view.Run(ctx) })
	service.Go(func() error {
		for range 3 {
			if err := emitter.Emit(ctx, clicks.Message("home", "click"), nil); err != nil {
				return err
			}
		}
		return emitter.Close(context.Background())
	})
	fmt.Println(service.Wait())
	// Output:
	// home has 3 clicks
	// <nil>
}

func ExampleNewEmitter() {
	broker := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(4, "clicks")) // stands in for Kafka
	defer broker.Close()
	ctx, clicks := context.Background(), goka.NewStream("clicks", codec.String())

	emitter, err := goka.NewEmitter(broker.ListenAddrs())
	if err != nil {
		log.Panic(err)
	}
	fmt.Println("waited:", emitter.EmitSync(ctx, clicks.Message("home", "first")))
	err = emitter.Emit(ctx, clicks.Message("home", "second").WithHeader("source", []byte("app")), func(err error) {
		fmt.Println("acknowledged:", err)
	})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println("closed:", emitter.Close(ctx))
	// Output:
	// waited: <nil>
	// acknowledged: <nil>
	// closed: <nil>
}

func ExampleNewView() {
	broker := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(4, "prices")) // stands in for Kafka
	defer broker.Close()
	prices := goka.NewTable("prices", codec.Int64())
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	emitter, err := goka.NewEmitter(broker.ListenAddrs())
	if err != nil {
		log.Panic(err)
	}
	for product, cents := range map[string]int64{"tea/green": 350, "tea/black": 300, "coffee": 400} {
		if err := emitter.Emit(ctx, prices.Message(product, cents), nil); err != nil {
			log.Panic(err)
		}
	}
	if err := emitter.Close(ctx); err != nil {
		log.Panic(err)
	}

	view, err := goka.NewView(broker.ListenAddrs(), prices, goka.WithStorage(storage.Memory))
	if err != nil {
		log.Panic(err)
	}
	var running errgroup.Group
	running.Go(func() error { return view.Run(ctx) })
	if err := view.CatchUp(ctx); err != nil {
		log.Panic(err)
	}
	fmt.Println(view.Get("coffee"))
	for entry, err := range view.Prefix("tea/") {
		fmt.Println(entry.Key, entry.Value, err)
	}
	stop()
	fmt.Println(running.Wait())
	// Output:
	// 400 true <nil>
	// tea/black 300 <nil>
	// tea/green 350 <nil>
	// <nil>
}
