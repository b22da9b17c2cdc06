package queries

import (
	"strconv"
	"strings"
	"time"

	"github.com/goka/goka/codec"
	"github.com/goka/goka/flow"
	"github.com/goka/goka/window"
)

var (
	tenSeconds = window.Tumbling(10 * time.Second)

	// anyTime is for a join whose partners may be any time apart.
	anyTime = flow.Within{Retention: 100 * 365 * 24 * time.Hour, Grace: MaxDisorder}
)

func key(id int64) string { return strconv.FormatInt(id, 10) }

func idOf(key string) int64 {
	id, _ := strconv.ParseInt(key, 10, 64)
	return id
}

// pick keeps the events of one kind. Its Map sheds the fields that no query uses, which a shuffle would otherwise carry.
func pick[T any](events *flow.Stream[Event], kind func(Event) *T) *flow.Stream[T] {
	some := events.Filter(func(_ string, e Event) bool { return kind(e) != nil })
	return flow.Map(some, func(_ string, e Event) T { return *kind(e) }, codec.JSON[T]())
}

func people(events *flow.Stream[Event]) *flow.Stream[Person] {
	return pick(events, func(e Event) *Person { return e.Person })
}

func auctions(events *flow.Stream[Event]) *flow.Stream[Auction] {
	return pick(events, func(e Event) *Auction { return e.Auction })
}

func bids(events *flow.Stream[Event]) *flow.Stream[Bid] {
	return pick(events, func(e Event) *Bid { return e.Bid })
}

func byID(_ string, a Auction) string        { return key(a.ID) }
func bySeller(_ string, a Auction) string    { return key(a.Seller) }
func byPerson(_ string, p Person) string     { return key(p.ID) }
func byAuction(_ string, b Bid) string       { return key(b.Auction) }
func inCategoryTen(_ string, a Auction) bool { return a.Category == 10 }

// countIn counts each key's bids in windows. Only the keys are shuffled.
func countIn(windows window.Windows, keyed *flow.Stream[Bid]) *flow.Stream[window.Result[int64]] {
	keys := flow.Map(keyed, func(string, Bid) struct{} { return struct{}{} }, codec.JSON[struct{}]())
	return flow.AggregateWindows("counts", keys, window.Count[struct{}](windows, MaxDisorder), codec.Int64()).Final
}

// q1 converts each bid's price to another currency.
func q1(events *flow.Stream[Event]) *flow.Stream[Bid] {
	return flow.Map(bids(events), func(_ string, b Bid) Bid {
		b.Price = b.Price * 908 / 1000
		return b
	}, codec.JSON[Bid]())
}

type localAuction struct {
	Auction int64  `json:"auction"`
	Seller  int64  `json:"seller"`
	State   string `json:"state"`
}

// q3 finds the auctions of category 10 whose seller is in one of three states.
func q3(events *flow.Stream[Event]) *flow.Stream[localAuction] {
	locals := people(events).Filter(func(_ string, p Person) bool { return p.State == "OR" || p.State == "ID" || p.State == "CA" })
	return flow.JoinStreams("sellers", auctions(events).Filter(inCategoryTen).KeyBy(bySeller), locals.KeyBy(byPerson), anyTime,
		func(a Auction, p Person) localAuction { return localAuction{a.ID, p.ID, p.State} }, codec.JSON[localAuction]())
}

type offer struct {
	Bid
	Category int64 `json:"category"`
	Valid    bool  `json:"-"`
}

// winners has each auction's highest valid bid. Of equals that is the earliest, and then the lowest bidder's.
func winners(events *flow.Stream[Event]) *flow.Table[[]offer] {
	offers := flow.JoinStreams("offers", auctions(events).KeyBy(byID), bids(events).KeyBy(byAuction), flow.Within{After: MaxLife, Grace: MaxDisorder},
		func(a Auction, b Bid) offer { return offer{b, a.Category, b.Time <= a.Expires} }, codec.JSON[offer]())
	best := flow.Highest(func(o offer) int64 { return o.Price }).
		Then(flow.Lowest(func(o offer) int64 { return o.Time })).
		Then(flow.Lowest(func(o offer) int64 { return o.Bidder }))
	return flow.TopEvents("winners", offers.Filter(func(_ string, o offer) bool { return o.Valid }), 1, best)
}

type sales struct {
	Category int64 `json:"category"`
	Auctions int64 `json:"auctions"`
	Sum      int64 `json:"sum"`
}

// q4 counts each category's auctions that have a valid bid, and sums their highest ones.
func q4(events *flow.Stream[Event]) *flow.Table[sales] {
	sold := flow.MapTable(winners(events), func(_ string, o []offer) sales { return sales{o[0].Category, 1, o[0].Price} }, codec.JSON[sales]())
	return flow.Regroup("categories", sold,
		func(_ string, s sales) string { return key(s.Category) },
		func(all, s sales) sales { return sales{s.Category, all.Auctions + 1, all.Sum + s.Sum} },
		func(all, s sales) sales { return sales{s.Category, all.Auctions - 1, all.Sum - s.Sum} },
		codec.JSON[sales]()).Throttle(LastStage, time.Second)
}

type hotAuction struct {
	Start   int64 `json:"start"`
	Auction int64 `json:"auction"`
	Bids    int64 `json:"bids"`
}

// q5 finds the auctions with the most bids, in windows of ten seconds that start every two.
func q5(events *flow.Stream[Event]) *flow.Stream[hotAuction] {
	const hop = 2 * time.Second
	counts := flow.Map(countIn(window.Hopping(10*time.Second, hop), bids(events).KeyBy(byAuction)),
		func(auction string, r window.Result[int64]) hotAuction {
			return hotAuction{r.Start.UnixMilli(), idOf(auction), r.Value}
		}, codec.JSON[hotAuction]())
	most := flow.TopWindows("most", counts.KeyBy(func(_ string, h hotAuction) string { return key(h.Start) }),
		window.Tumbling(hop), 0, 1, flow.Highest(func(h hotAuction) int64 { return h.Bids }).WithTies())
	return flow.FlatMap(most.Final, func(_ string, r window.Result[[]hotAuction]) []hotAuction { return r.Value }, codec.JSON[hotAuction]())
}

type highBid struct {
	Start   int64 `json:"start"`
	Auction int64 `json:"auction"`
	Bidder  int64 `json:"bidder"`
	Price   int64 `json:"price"`
}

// q7 finds the bids with the highest price, in windows of ten seconds.
func q7(events *flow.Stream[Event]) *flow.Stream[highBid] {
	all := bids(events).KeyBy(func(string, Bid) string { return "all" })
	highest := flow.TopWindows("highest", all, tenSeconds, MaxDisorder, 1, flow.Highest(func(b Bid) int64 { return b.Price }).WithTies())
	return flow.FlatMap(highest.Final, func(_ string, r window.Result[[]Bid]) (rows []highBid) {
		for _, b := range r.Value {
			rows = append(rows, highBid{r.Start.UnixMilli(), b.Auction, b.Bidder, b.Price})
		}
		return rows
	}, codec.JSON[highBid]())
}

type (
	deeds     struct{ Joined, Sold bool }
	newSeller struct {
		Start  int64 `json:"start"`
		Person int64 `json:"person"`
	}
)

// q8 finds the people who open an auction in the window of ten seconds in which they have joined.
// A join would name them once for each auction.
func q8(events *flow.Stream[Event]) *flow.Stream[newSeller] {
	c := codec.JSON[deeds]()
	joined := flow.Map(people(events).KeyBy(byPerson), func(string, Person) deeds { return deeds{Joined: true} }, c)
	sold := flow.Map(auctions(events).KeyBy(bySeller), func(string, Auction) deeds { return deeds{Sold: true} }, c)
	both := flow.AggregateWindows("deeds", joined.Merge(sold), window.Aggregation[deeds, deeds]{
		Windows: tenSeconds,
		Grace:   MaxDisorder,
		Add:     func(a, b deeds) deeds { return deeds{a.Joined || b.Joined, a.Sold || b.Sold} },
	}, c).Final.Filter(func(_ string, r window.Result[deeds]) bool { return r.Value.Joined && r.Value.Sold })
	return flow.Map(both, func(person string, r window.Result[deeds]) newSeller {
		return newSeller{r.Start.UnixMilli(), idOf(person)}
	}, codec.JSON[newSeller]())
}

type winningBid struct {
	Auction int64 `json:"auction"`
	Bidder  int64 `json:"bidder"`
	Price   int64 `json:"price"`
}

// q9 keeps each auction's winning bid.
func q9(events *flow.Stream[Event]) *flow.Table[winningBid] {
	return flow.MapTable(winners(events).Throttle(LastStage, time.Second), func(_ string, o []offer) winningBid {
		return winningBid{o[0].Auction, o[0].Bidder, o[0].Price}
	}, codec.JSON[winningBid]())
}

type session struct {
	Bidder int64 `json:"bidder"`
	Start  int64 `json:"start"`
	Bids   int64 `json:"bids"`
}

// q11 counts the bids in each bidder's sessions. A gap of ten seconds or more begins a new one.
func q11(events *flow.Stream[Event]) *flow.Stream[session] {
	byBidder := bids(events).KeyBy(func(_ string, b Bid) string { return key(b.Bidder) })
	return flow.Map(countIn(window.Sessions(10*time.Second), byBidder), func(bidder string, r window.Result[int64]) session {
		return session{idOf(bidder), r.Start.UnixMilli(), r.Value}
	}, codec.JSON[session]())
}

type (
	// bands has a number for all prices, and one each for the low, the middle and the high ones.
	bands [4]int64

	// A tally counts the bids that one bidder or one auction has had in a day.
	tally struct {
		OfBidder bool
		Bids     bands
	}

	dayTotals struct{ Bids, Bidders, Auctions bands }

	dayRow struct {
		Day            string `json:"day"`
		Bids           int64  `json:"bids"`
		LowBids        int64  `json:"lowBids"`
		MiddleBids     int64  `json:"middleBids"`
		HighBids       int64  `json:"highBids"`
		Bidders        int64  `json:"bidders"`
		LowBidders     int64  `json:"lowBidders"`
		MiddleBidders  int64  `json:"middleBidders"`
		HighBidders    int64  `json:"highBidders"`
		Auctions       int64  `json:"auctions"`
		LowAuctions    int64  `json:"lowAuctions"`
		MiddleAuctions int64  `json:"middleAuctions"`
		HighAuctions   int64  `json:"highAuctions"`
	}
)

func bandsOf(price int64) bands {
	switch {
	case price < 10_000:
		return bands{1, 1, 0, 0}
	case price < 1_000_000:
		return bands{1, 0, 1, 0}
	}
	return bands{1, 0, 0, 1}
}

func (t tally) merge(other tally) tally {
	for band, n := range t.Bids {
		other.Bids[band] += n
	}
	return other
}

// with adds a tally, or with the sign -1 takes it back.
func (d dayTotals) with(t tally, sign int64) dayTotals {
	for band, n := range t.Bids {
		if t.OfBidder {
			d.Bidders[band] += sign * min(n, 1)
		} else {
			d.Auctions[band] += sign * min(n, 1)
			d.Bids[band] += sign * n
		}
	}
	return d
}

// q15 counts each day's bids, bidders and auctions, in all and in three bands of prices. It first tallies
// each bidder and auction, since eight CountDistinct by day would send every bid to one task four times.
func q15(events *flow.Stream[Event]) *flow.Table[dayRow] {
	all, c := bids(events), codec.JSON[tally]()
	ofBidders := flow.Map(all.KeyBy(func(_ string, b Bid) string { return b.day() + " bidder " + key(b.Bidder) }),
		func(_ string, b Bid) tally { return tally{true, bandsOf(b.Price)} }, c)
	ofAuctions := flow.Map(all.KeyBy(func(_ string, b Bid) string { return b.day() + " auction " + key(b.Auction) }),
		func(_ string, b Bid) tally { return tally{false, bandsOf(b.Price)} }, c)
	days := flow.Regroup("days", flow.Reduce("tallies", ofBidders.Merge(ofAuctions), tally.merge),
		func(key string, _ tally) string { return strings.Fields(key)[0] },
		func(d dayTotals, t tally) dayTotals { return d.with(t, 1) },
		func(d dayTotals, t tally) dayTotals { return d.with(t, -1) }, codec.JSON[dayTotals]())
	return flow.MapTable(days.Throttle(LastStage, time.Second), func(day string, d dayTotals) dayRow {
		b, p, a := d.Bids, d.Bidders, d.Auctions
		return dayRow{day, b[0], b[1], b[2], b[3], p[0], p[1], p[2], p[3], a[0], a[1], a[2], a[3]}
	}, codec.JSON[dayRow]())
}

type prices struct {
	Auction int64  `json:"auction"`
	Day     string `json:"day"`
	Bids    int64  `json:"bids"`
	Lowest  int64  `json:"lowest"`
	Highest int64  `json:"highest"`
	Sum     int64  `json:"sum"`
}

func (p prices) merge(other prices) prices {
	return prices{p.Auction, p.Day, p.Bids + other.Bids, min(p.Lowest, other.Lowest), max(p.Highest, other.Highest), p.Sum + other.Sum}
}

// q17 sums up the prices of each auction and day.
func q17(events *flow.Stream[Event]) *flow.Table[prices] {
	single := flow.Map(bids(events), func(_ string, b Bid) prices { return prices{b.Auction, b.day(), 1, b.Price, b.Price, b.Price} }, codec.JSON[prices]())
	keyed := single.KeyBy(func(_ string, p prices) string { return key(p.Auction) + " " + p.Day })
	return flow.Reduce("prices", keyed, prices.merge).Throttle(LastStage, time.Second)
}

type placedPrice struct {
	Auction int64 `json:"auction"`
	Place   int   `json:"place"`
	Price   int64 `json:"price"`
}

// q19 keeps each auction's ten highest prices.
func q19(events *flow.Stream[Event]) *flow.Table[[]placedPrice] {
	offered := flow.Map(bids(events).KeyBy(byAuction), func(_ string, b Bid) int64 { return b.Price }, codec.JSON[int64]())
	highest := flow.TopEvents("highest", offered, 10, flow.Highest(func(price int64) int64 { return price }))
	return flow.MapTable(highest.Throttle(LastStage, time.Second), func(auction string, top []int64) (rows []placedPrice) {
		for i, price := range top {
			rows = append(rows, placedPrice{idOf(auction), i + 1, price})
		}
		return rows
	}, codec.JSON[[]placedPrice]())
}

type bidWithSeller struct {
	Auction int64 `json:"auction"`
	Bidder  int64 `json:"bidder"`
	Price   int64 `json:"price"`
	Seller  int64 `json:"seller"`
}

// q20 adds the seller to each bid on an auction of category 10, valid or not.
func q20(events *flow.Stream[Event]) *flow.Stream[bidWithSeller] {
	return flow.JoinStreams("sellers", bids(events).KeyBy(byAuction), auctions(events).Filter(inCategoryTen).KeyBy(byID), anyTime,
		func(b Bid, a Auction) bidWithSeller { return bidWithSeller{b.Auction, b.Bidder, b.Price, a.Seller} }, codec.JSON[bidWithSeller]())
}
