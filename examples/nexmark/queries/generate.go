package queries

import (
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"time"
)

const (
	firstID          = 1000
	roundSize        = 50 // a person, then the auctions, and then bids
	auctionsPerRound = 3
	lifeInEvents     = 3332

	// The sizes that an event's values are padded to, with eight bytes for a number. A bid's channel and URL do not count.
	personBytes, auctionBytes, bidBytes = 200, 500, 100
)

var (
	start    = time.Date(2024, time.February, 29, 12, 0, 0, 0, time.UTC)
	states   = []string{"AZ", "CA", "ID", "OR", "WA", "WY"}
	channels = []string{"web", "phone", "tablet", "partner"}
)

// Generate returns count events as JSON, in the order of their times, with perSecond of them in each second of event time.
// A seed always gives the same events, and the caller may keep their bytes. perSecond must be positive.
func Generate(seed uint64, count, perSecond int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		g := generator{
			Rand: rand.New(rand.NewPCG(seed, 0)), newestPerson: firstID - 1, newestAuction: firstID - 1,
			maxLifeMillis: max(1, lifeInEvents*1000/int64(perSecond)),
		}
		for i := range int64(count) {
			next := g.bid
			if place := i % roundSize; place == 0 {
				next = g.person
			} else if place <= auctionsPerRound {
				next = g.auction
			}
			if !yield(next(start.UnixMilli() + i*1000/int64(perSecond))) {
				return
			}
		}
	}
}

type generator struct {
	*rand.Rand
	newestPerson, newestAuction int64
	maxLifeMillis               int64
}

func (g *generator) person(now int64) []byte {
	g.newestPerson++
	name, email, city := g.letters(5)+" "+g.letters(7), g.letters(7)+"@example.com", g.letters(9)
	card := fmt.Sprintf("%04d %04d %04d %04d", g.IntN(1e4), g.IntN(1e4), g.IntN(1e4), g.IntN(1e4))
	state := states[g.IntN(len(states))]
	return fmt.Appendf(nil, `{"person":{"id":%d,"name":"%s","email":"%s","creditCard":"%s","city":"%s","state":"%s","time":%d,"extra":"%s"}}`,
		g.newestPerson, name, email, card, city, state, now, g.letters(personBytes-2*8-len(name+email+card+city+state)))
}

func (g *generator) auction(now int64) []byte {
	g.newestAuction++
	item, description, initial := g.letters(g.between(3, 20)), g.letters(g.between(3, 100)), g.price()
	return fmt.Appendf(nil, `{"auction":{"id":%d,"itemName":"%s","description":"%s","initialBid":%d,"reserve":%d,"time":%d,"expires":%d,"seller":%d,"category":%d,"extra":"%s"}}`,
		g.newestAuction, item, description, initial, initial+g.price(), now, now+1+g.Int64N(g.maxLifeMillis),
		g.somebody(0), g.between(10, 14), g.letters(auctionBytes-7*8-len(item+description)))
}

func (g *generator) bid(now int64) []byte {
	auction := hot(g.newestAuction)
	if g.IntN(2) == 0 {
		auction = g.near(g.newestAuction, 100)
	}
	return fmt.Appendf(nil, `{"bid":{"auction":%d,"bidder":%d,"price":%d,"channel":"%s","url":"https://www.example.com/%s/%s/%s/item.htm?query=1","time":%d,"extra":"%s"}}`,
		auction, g.somebody(1), g.price(), channels[g.IntN(len(channels))], g.letters(5), g.letters(5), g.letters(5), now, g.letters(bidBytes-4*8))
}

// somebody is mostly the person who comes so many after the hot one.
func (g *generator) somebody(afterHot int64) int64 {
	if g.IntN(4) > 0 {
		return hot(g.newestPerson) + afterHot
	}
	return g.near(g.newestPerson, 999)
}

func hot(newest int64) int64 { return newest / 100 * 100 }

// near returns a recent id, or one of the ten that are yet to come.
func (g *generator) near(newest, back int64) int64 {
	lowest := max(firstID, newest-back)
	return lowest + g.Int64N(newest+10-lowest+1)
}

func (g *generator) between(lowest, highest int) int { return lowest + g.IntN(highest-lowest+1) }

func (g *generator) price() int64 { return int64(math.Round(100 * math.Pow(10, 6*g.Float64()))) }

func (g *generator) letters(n int) string {
	text := make([]byte, n)
	for i := range text {
		text[i] = 'a' + byte(g.IntN(26))
	}
	return string(text)
}
