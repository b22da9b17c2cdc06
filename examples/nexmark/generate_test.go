package main

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/goka/goka/examples/nexmark/queries"
)

func TestGeneratedEventsHaveNexmarksProportions(t *testing.T) {
	const count, perSecond = 10_000, 1000
	all := slices.Collect(queries.Generate(1, count, perSecond))
	if !slices.EqualFunc(all, slices.Collect(queries.Generate(1, count, perSecond)), bytes.Equal) {
		t.Error("the same seed gives other events")
	}
	q, unknown := findQuery("q9")
	events, err := readEvents(bytes.NewReader(bytes.Join(all, []byte("\n"))), q)
	if unknown != nil || err != nil {
		t.Fatal(unknown, err)
	}

	person, auction := int64(999), int64(999)
	var bids, hotAuctions, hotBidders int
	for i, e := range events {
		ok := e.Time().Sub(events[0].Time()) == time.Duration(i)*time.Second/perSecond
		switch place := i % 50; {
		case place == 0:
			person++
			ok = ok && e.Person.ID == person
		case place <= 3:
			auction++
			life := e.Auction.Expires - e.Auction.Time
			ok = ok && e.Auction.ID == auction && life >= 1 && life <= 3332 && e.Auction.Seller <= person+10
		default:
			b := e.Bid
			ok = ok && b.Auction >= auction-100 && b.Auction <= auction+10 && b.Price >= 100 && b.Price <= 100_000_000
			bids++
			if b.Auction == auction/100*100 {
				hotAuctions++
			}
			if b.Bidder == person/100*100+1 {
				hotBidders++
			}
		}
		if !ok {
			t.Fatalf("event %d breaks a rule: %s", i, all[i])
		}
	}
	if bids != 9200 || hotAuctions < 4400 || hotAuctions > 4900 || hotBidders < 6700 || hotBidders > 7200 {
		t.Errorf("of %d bids, %d are on the hot auction and %d from the hot bidder", bids, hotAuctions, hotBidders)
	}
}
