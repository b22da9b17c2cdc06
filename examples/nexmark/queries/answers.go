package queries

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Answer computes the query's rows from all events at once, without the library. They are sorted, and written as [Query.Rows] does.
func (q Query) Answer(events []Event) []string {
	var all batch
	for _, e := range events {
		switch {
		case e.Bid != nil:
			all.bids = append(all.bids, e.Bid)
		case e.Auction != nil:
			all.auctions = append(all.auctions, e.Auction)
		case e.Person != nil:
			all.people = append(all.people, e.Person)
		}
	}
	rows := q.answer(all)
	slices.Sort(rows)
	return rows
}

type batch struct {
	people   []*Person
	auctions []*Auction
	bids     []*Bid
}

func row(columns ...any) string { return strings.TrimSuffix(fmt.Sprintln(columns...), "\n") }

func group[K comparable, T any](all []T, keyOf func(T) K) map[K][]T {
	groups := map[K][]T{}
	for _, each := range all {
		k := keyOf(each)
		groups[k] = append(groups[k], each)
	}
	return groups
}

func (all batch) bidsByAuction() map[int64][]*Bid {
	return group(all.bids, func(b *Bid) int64 { return b.Auction })
}

func byPrice(a, b *Bid) int { return cmp.Compare(a.Price, b.Price) }

func (all batch) q1() (rows []string) {
	for _, b := range all.bids {
		rows = append(rows, row(b.Auction, b.Bidder, b.Price*908/1000, b.Time))
	}
	return rows
}

func (all batch) q3() (rows []string) {
	people := group(all.people, func(p *Person) int64 { return p.ID })
	for _, a := range all.auctions {
		for _, p := range people[a.Seller] {
			if a.Category == 10 && slices.Contains([]string{"OR", "ID", "CA"}, p.State) {
				rows = append(rows, row(a.ID, p.ID, p.State))
			}
		}
	}
	return rows
}

type win struct {
	*Bid
	category int64
}

func (all batch) wins() map[int64]win {
	wins, bids := map[int64]win{}, all.bidsByAuction()
	for _, a := range all.auctions {
		for _, b := range bids[a.ID] {
			if b.Time < a.Time || b.Time > a.Expires {
				continue
			}
			if w, found := wins[a.ID]; !found || cmp.Or(byPrice(w.Bid, b), cmp.Compare(b.Time, w.Time), cmp.Compare(b.Bidder, w.Bidder)) < 0 {
				wins[a.ID] = win{b, a.Category}
			}
		}
	}
	return wins
}

func (all batch) q4() (rows []string) {
	counts, sums := map[int64]int{}, map[int64]int64{}
	for _, w := range all.wins() {
		counts[w.category]++
		sums[w.category] += w.Price
	}
	for category, count := range counts {
		rows = append(rows, row(category, count, sums[category]))
	}
	return rows
}

func (all batch) q5() (rows []string) {
	type cell struct{ start, auction int64 }
	counts, most := map[cell]int{}, map[int64]int{}
	for _, b := range all.bids {
		for back := range int64(5) {
			counts[cell{(b.Time/2000 - back) * 2000, b.Auction}]++
		}
	}
	for c, n := range counts {
		most[c.start] = max(most[c.start], n)
	}
	for c, n := range counts {
		if n == most[c.start] {
			rows = append(rows, row(c.start, c.auction, n))
		}
	}
	return rows
}

func (all batch) q7() (rows []string) {
	for start, bids := range group(all.bids, func(b *Bid) int64 { return b.Time / 10_000 * 10_000 }) {
		highest := slices.MaxFunc(bids, byPrice).Price
		for _, b := range bids {
			if b.Price == highest {
				rows = append(rows, row(start, b.Auction, b.Bidder, b.Price))
			}
		}
	}
	return rows
}

func (all batch) q8() (rows []string) {
	type cell struct{ start, person int64 }
	sold := group(all.auctions, func(a *Auction) cell { return cell{a.Time / 10_000 * 10_000, a.Seller} })
	for c := range group(all.people, func(p *Person) cell { return cell{p.Time / 10_000 * 10_000, p.ID} }) {
		if sold[c] != nil {
			rows = append(rows, row(c.start, c.person))
		}
	}
	return rows
}

func (all batch) q9() (rows []string) {
	for _, w := range all.wins() {
		rows = append(rows, row(w.Auction, w.Bidder, w.Price))
	}
	return rows
}

func (all batch) q11() (rows []string) {
	for bidder, bids := range group(all.bids, func(b *Bid) int64 { return b.Bidder }) {
		slices.SortFunc(bids, func(a, b *Bid) int { return cmp.Compare(a.Time, b.Time) })
		first := 0
		for next := 1; next <= len(bids); next++ {
			if next == len(bids) || bids[next].Time-bids[next-1].Time >= 10_000 {
				rows = append(rows, row(bidder, bids[first].Time, next-first))
				first = next
			}
		}
	}
	return rows
}

func (all batch) q15() (rows []string) {
	for day, bids := range group(all.bids, (*Bid).day) {
		columns := make([]any, 12)
		for band, has := range []func(price int64) bool{
			func(int64) bool { return true },
			func(price int64) bool { return price < 10_000 },
			func(price int64) bool { return price >= 10_000 && price < 1_000_000 },
			func(price int64) bool { return price >= 1_000_000 },
		} {
			count, bidders, auctions := 0, map[int64]bool{}, map[int64]bool{}
			for _, b := range bids {
				if has(b.Price) {
					count++
					bidders[b.Bidder], auctions[b.Auction] = true, true
				}
			}
			columns[band], columns[4+band], columns[8+band] = count, len(bidders), len(auctions)
		}
		rows = append(rows, row(day, row(columns...)))
	}
	return rows
}

func (all batch) q17() (rows []string) {
	for auction, ever := range all.bidsByAuction() {
		for day, bids := range group(ever, (*Bid).day) {
			var sum int64
			for _, b := range bids {
				sum += b.Price
			}
			rows = append(rows, row(auction, day, len(bids), slices.MinFunc(bids, byPrice).Price, slices.MaxFunc(bids, byPrice).Price, sum))
		}
	}
	return rows
}

func (all batch) q19() (rows []string) {
	for auction, bids := range all.bidsByAuction() {
		slices.SortFunc(bids, func(a, b *Bid) int { return byPrice(b, a) })
		for i, b := range bids[:min(10, len(bids))] {
			rows = append(rows, row(auction, i+1, b.Price))
		}
	}
	return rows
}

func (all batch) q20() (rows []string) {
	bids := all.bidsByAuction()
	for _, a := range all.auctions {
		for _, b := range bids[a.ID] {
			if a.Category == 10 {
				rows = append(rows, row(b.Auction, b.Bidder, b.Price, a.Seller))
			}
		}
	}
	return rows
}
