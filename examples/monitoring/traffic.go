package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/goka/goka"
)

const (
	shops        = 200
	tick         = 20 * time.Millisecond
	salesPerTick = 20
	lateEvery    = 100
	invalidEvery = 2000
)

// sell emits a thousand sales a second until ctx ends. A few are late, and fewer invalid.
func sell(ctx context.Context, emitter *goka.Emitter) error {
	ticks := time.NewTicker(tick)
	defer ticks.Stop()
	for n := 0; ctx.Err() == nil; n++ {
		if n%salesPerTick == 0 {
			<-ticks.C
		}
		s := sale{At: time.Now(), Cents: 1 + rand.Int64N(5000)}
		switch {
		case n%invalidEvery == 0:
			s.Cents = -s.Cents
		case n%lateEvery == 0:
			s.At = s.At.Add(-time.Minute)
		}
		shop := fmt.Sprint("shop-", rand.IntN(shops))
		if err := emitter.Emit(ctx, sales.Message(shop, s), nil); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}
