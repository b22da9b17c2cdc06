// Package queries has twelve queries of Nexmark, the usual benchmark of stream processors, as pipelines.
// It also generates their events, which are an auction site's people, auctions and bids, and computes
// each query's right answer as a batch.
package queries

import (
	"fmt"
	"time"
)

// The queries count on these two promises about the events.
const (
	MaxDisorder = 4 * time.Second // how far an event may be behind an earlier one of its partition
	MaxLife     = time.Hour       // how long an auction may last
)

// An Event has one of its three fields. They declare only what some query uses, and their times are Unix milliseconds.
type Event struct {
	Person  *Person  `json:"person,omitempty"`
	Auction *Auction `json:"auction,omitempty"`
	Bid     *Bid     `json:"bid,omitempty"`
}

// A Person has joined the site.
type Person struct {
	ID    int64  `json:"id"`
	State string `json:"state"`
	Time  int64  `json:"time"`
}

// An Auction takes valid bids from Time to Expires, both included.
type Auction struct {
	ID       int64 `json:"id"`
	Seller   int64 `json:"seller"`
	Category int64 `json:"category"`
	Time     int64 `json:"time"`
	Expires  int64 `json:"expires"`
}

// A Bid may come before its auction, or have none.
type Bid struct {
	Auction int64 `json:"auction"`
	Bidder  int64 `json:"bidder"`
	Price   int64 `json:"price"`
	Time    int64 `json:"time"`
}

// Time returns when the event happened, or the zero time if it is of no kind.
func (e Event) Time() time.Time {
	switch {
	case e.Bid != nil:
		return time.UnixMilli(e.Bid.Time)
	case e.Auction != nil:
		return time.UnixMilli(e.Auction.Time)
	case e.Person != nil:
		return time.UnixMilli(e.Person.Time)
	}
	return time.Time{}
}

// EndAfter is how much later than the last event [End] is dated.
const EndAfter = time.Minute

// End returns an event that closes the last windows, once each partition has it. after is the latest time of any event.
// It is a person who lives nowhere and is alone in their window, so it changes no result.
func End(after time.Time) []byte {
	return fmt.Appendf(nil, `{"person":{"id":0,"name":"","email":"","creditCard":"","city":"","state":"","time":%d,"extra":""}}`,
		after.Add(EndAfter).UnixMilli())
}

func (b Bid) day() string { return time.UnixMilli(b.Time).UTC().Format(time.DateOnly) }
