package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/goka/goka/examples/nexmark/queries"
)

const (
	maxLineBytes = 16 << 20
	maxPrice     = math.MaxInt64 / 908 // which q1 can still convert
)

// required has the fields that the queries use. A missing one would pass for a zero.
var required = map[string][]string{
	"person":  {"id", "state", "time"},
	"auction": {"id", "seller", "category", "time", "expires"},
	"bid":     {"auction", "bidder", "price", "time"},
}

// readEvents passes over blank lines. It refuses a line that the query could get wrong.
func readEvents(text io.Reader, q queries.Query) (events []queries.Event, err error) {
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxLineBytes)
	var latest time.Time
	number := 1
	for ; lines.Scan(); number++ {
		line := bytes.TrimSpace(lines.Bytes())
		if len(line) == 0 {
			continue
		}
		e, err := parse(line)
		if err == nil {
			err = check(e, q, latest)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		if e.Time().After(latest) {
			latest = e.Time()
		}
		events = append(events, e)
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return nil, fmt.Errorf("line %d is longer than %d bytes", number, maxLineBytes)
	}
	return events, lines.Err()
}

func parse(line []byte) (e queries.Event, err error) {
	if err := json.Unmarshal(line, &e); err != nil {
		return e, fmt.Errorf("not an event in JSON: %w, in %.60q", err, line)
	}
	var kinds map[string]map[string]any
	if err := json.Unmarshal(line, &kinds); err == nil && len(kinds) == 1 {
		for kind, fields := range kinds {
			for _, name := range required[kind] {
				if fields[name] == nil {
					return e, fmt.Errorf("the %s has no %q", kind, name)
				}
			}
			if required[kind] != nil {
				return e, nil
			}
		}
	}
	return e, fmt.Errorf(`want an object with just one of "person", "auction" and "bid", but got %.60q`, line)
}

func check(e queries.Event, q queries.Query, latest time.Time) error {
	switch at := e.Time(); {
	case at.UnixMilli() < 0 || at.UTC().Year() > 9999:
		return fmt.Errorf("the time %d is not in Unix milliseconds from 1970 to 9999", at.UnixMilli())
	case e.Bid != nil && (e.Bid.Price < 0 || e.Bid.Price > maxPrice):
		return fmt.Errorf("the price %d is not between 0 and %d", e.Bid.Price, maxPrice)
	case q.Timed && latest.Sub(at) > queries.MaxDisorder:
		return fmt.Errorf("the event is %v behind an earlier line, and %s allows %v", latest.Sub(at), q.Name, queries.MaxDisorder)
	case q.Timed && len(q.Windows) == 0 && e.Auction != nil && e.Auction.Expires-e.Auction.Time > queries.MaxLife.Milliseconds():
		return fmt.Errorf("the auction lasts longer than the %v that %s allows", queries.MaxLife, q.Name)
	}
	return nil
}
