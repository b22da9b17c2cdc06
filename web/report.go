package web

import "time"

// These types are the inspector's JSON. Fields may be added, but none may change or go.
// Text is printable, lists are never null, and a null number is not known yet.

type report struct {
	RateSeconds  float64           `json:"rateSeconds"`
	Processors   []processorReport `json:"processors"`
	Views        []viewReport      `json:"views"`
	Emitters     []emitterReport   `json:"emitters"`
	LookupTables []string          `json:"lookupTables"`
}

type probeReport struct {
	Unhealthy string `json:"unhealthy"`
	Unready   string `json:"unready"`
}

type processorReport struct {
	Group string `json:"group"`
	probeReport
	Running       bool              `json:"running"`
	ExactlyOnce   bool              `json:"exactlyOnce"`
	Commits       int64             `json:"commits"`
	FailedCommits int64             `json:"failedCommits"`
	Rebalances    int64             `json:"rebalances"`
	Graph         graphReport       `json:"graph"`
	Partitions    []partitionReport `json:"partitions"`
	Writes        []writesReport    `json:"writes"`
	Errors        []errorReport     `json:"errors"`
}

type graphReport struct {
	Inputs         []string `json:"inputs"`
	Joins          []string `json:"joins"`
	Lookups        []string `json:"lookups"`
	Outputs        []string `json:"outputs"`
	OutputPatterns []string `json:"outputPatterns"`
	Table          string   `json:"table"`
	Loop           string   `json:"loop"`
}

type partitionReport struct {
	Topic           string        `json:"topic"`
	Partition       int32         `json:"partition"`
	State           string        `json:"state"`
	Pace            string        `json:"pace"`
	Reason          string        `json:"reason"`
	WaitingFor      string        `json:"waitingFor"`
	UnmarkedSeconds float64       `json:"unmarkedSeconds"`
	Lag             *int64        `json:"lag"`
	LagSeconds      float64       `json:"lagSeconds"`
	Rate            *float64      `json:"rate"`
	Restored        int64         `json:"restored"`
	ToRestore       int64         `json:"toRestore"`
	Timers          int64         `json:"timers"`
	Inputs          []inputReport `json:"inputs"`
}

type inputReport struct {
	Topic       string `json:"topic"`
	End         *int64 `json:"end"`
	Fetched     *int64 `json:"fetched"`
	Marked      *int64 `json:"marked"`
	Committed   *int64 `json:"committed"`
	Paused      bool   `json:"paused"`
	Handled     int64  `json:"handled"`
	Failures    int64  `json:"failures"`
	DeadLetters int64  `json:"deadLetters"`
	Late        int64  `json:"late"`
}

type writesReport struct {
	Topic          string   `json:"topic"`
	Acknowledged   int64    `json:"acknowledged"`
	Unacknowledged int64    `json:"unacknowledged"`
	Failed         int64    `json:"failed"`
	Rate           *float64 `json:"rate"`
}

type errorReport struct {
	At    time.Time `json:"at"`
	Text  string    `json:"text"`
	Count int64     `json:"count"`
}

type viewReport struct {
	Table string `json:"table"`
	probeReport
	State string `json:"state"`
	Lag   int64  `json:"lag"`
}

type emitterReport struct {
	probeReport
	Writes []writesReport `json:"writes"`
}

type lookupReport struct {
	Key       string `json:"key"`
	Found     bool   `json:"found"`
	Value     string `json:"value"`
	Truncated bool   `json:"truncated"`
}
