package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/goka/goka/internal/stats"
)

const (
	maxNamedPartitions = 8

	// deadLetterShare is from what part of the recent messages on dead letters are a finding. Fewer are among the figures.
	deadLetterShare = 0.05
)

// A cause is one kind of trouble. Its name is promised, and its wording is not.
type cause struct {
	Name     string `json:"cause"`
	Tone     string `json:"tone"`
	Headline string `json:"headline"`
}

var (
	unhealthy      = cause{"unhealthy", "bad", "Unhealthy"}
	stuck          = cause{"stuck", "bad", "Stuck"}
	fetchesStalled = cause{"fetches_stalled", "bad", "Nothing can be fetched"}
	commitsStopped = cause{"commits_stopped", "bad", "Commits have stopped"}
	writesStalled  = cause{"writes_stalled", "bad", "Stuck"}
	outOfTouch     = cause{"out_of_touch", "warn", "Out of touch"}
	deadLetters    = cause{"dead_letters", "warn", "Messages are set aside"}
	behind         = cause{"behind", "warn", "Behind"}
	staleView      = cause{"stale_view", "warn", "Stale"}
	unready        = cause{"unready", "busy", "Not ready"}

	worstFirst = []cause{unhealthy, stuck, fetchesStalled, commitsStopped, writesStalled, outOfTouch, deadLetters, behind, staleView, unready}
)

// A finding is a cause, with where it shows.
type finding struct {
	cause
	Text string `json:"text"`
}

// A verdict answers "is it keeping up, and if not, why?".
type verdict struct {
	Tone     string    `json:"tone"`
	Headline string    `json:"headline"`
	Figures  string    `json:"figures"`
	Findings []finding `json:"findings"` // the worst first
}

func verdictOf(r *report) verdict {
	v := verdict{Tone: "good", Headline: "Keeping up", Findings: []finding{}}
	var owned []partitionReport
	for i := range r.Processors {
		p := &r.Processors[i]
		findings := sortFindings(processorFindings(p))
		p.Tone = append(findings, finding{cause: cause{Tone: "good"}})[0].Tone
		v.Findings = append(v.Findings, findings...)
		owned = append(owned, slices.DeleteFunc(slices.Clone(p.Partitions), func(p partitionReport) bool { return p.State == stats.Standby })...)
	}
	for _, view := range r.Views {
		v.Findings = append(v.Findings, viewFindings(view)...)
	}
	for i, emitter := range r.Emitters {
		v.Findings = append(v.Findings, emitterFindings(fmt.Sprint("emitter ", i+1), emitter)...)
	}
	switch {
	case len(r.Processors) == 0:
		v.Headline, v.Figures = "Ready", plural(len(r.Views), "view")+" · "+plural(len(r.Emitters), "emitter")
	case len(owned) == 0:
		v.Tone, v.Headline, v.Figures = "idle", "No partitions", "This instance owns no partition."
	default:
		v.Figures = figuresOf(owned)
	}
	if len(sortFindings(v.Findings)) > 0 {
		v.Tone, v.Headline = v.Findings[0].Tone, v.Findings[0].Headline
	}
	return v
}

func sortFindings(findings []finding) []finding {
	slices.SortStableFunc(findings, func(a, b finding) int { return slices.Index(worstFirst, a.cause) - slices.Index(worstFirst, b.cause) })
	return findings
}

func figuresOf(partitions []partitionReport) string {
	var lag int64
	var lagSeconds float64
	for _, p := range partitions {
		lag, lagSeconds = lag+*cmp.Or(p.Lag, new(int64)), max(lagSeconds, p.LagSeconds)
	}
	figures := []string{plural(len(partitions), "partition")}
	if handled, dead, known := ratesOf(partitions); known && dead > 0 {
		figures = append(figures, "handling "+rateText(handled), "dead letters "+rateText(dead))
	} else if known {
		figures = append(figures, "handling "+rateText(handled))
	}
	return strings.Join(append(figures, fmt.Sprint("lag ", lag), "at most "+durationText(lagSeconds)+" behind"), " · ")
}

func ratesOf(partitions []partitionReport) (handled, dead float64, known bool) {
	for _, p := range partitions {
		if p.Rate != nil && p.DeadLetterRate != nil {
			handled, dead, known = handled+*p.Rate, dead+*p.DeadLetterRate, true
		}
	}
	return handled, dead, known
}

func processorFindings(p *processorReport) []finding {
	findings := slices.Concat(partitionFindings(p), deadLetterFindings(p), probeFindings(p.Group, p.probeReport))
	if p.CommitWaitSeconds >= commitsStoppedAfter.Seconds() {
		findings = append(findings, finding{commitsStopped, fmt.Sprintf(
			"%s: no commit has succeeded for %s; the group's coordinator refuses them, or does not answer", p.Group, durationText(p.CommitWaitSeconds))})
	}
	return findings
}

// partitionFindings has one for all partitions that share a reason.
func partitionFindings(p *processorReport) (findings []finding) {
	rest := slices.DeleteFunc(slices.Clone(p.Partitions), func(part partitionReport) bool { return part.Reason == "" })
	for len(rest) > 0 {
		first := rest[0]
		var names []string
		var unmarked, lag float64
		rest = slices.DeleteFunc(rest, func(part partitionReport) bool {
			if part.Reason == first.Reason {
				names = append(names, partitionName(p, part))
				unmarked, lag = max(unmarked, part.UnmarkedSeconds), max(lag, part.LagSeconds)
			}
			return part.Reason == first.Reason
		})
		state := map[cause]string{
			stuck: "stuck for " + durationText(unmarked) + ",", behind: durationText(lag) + " behind,", fetchesStalled: "stuck:", outOfTouch: "out of touch:",
		}[first.cause]
		findings = append(findings, finding{first.cause, fmt.Sprintf("%s: %s %s %s", p.Group, partitionsAre(names), state, first.Reason)})
	}
	return findings
}

// partitionName adds the topic where several have a partition of that number.
func partitionName(p *processorReport, part partitionReport) string {
	if p.Graph.Table != "" {
		return fmt.Sprint(part.Partition)
	}
	return fmt.Sprint(part.Topic, "/", part.Partition)
}

func partitionsAre(names []string) string {
	switch more := len(names) - maxNamedPartitions; {
	case len(names) == 1:
		return "partition " + names[0] + " is"
	case more > 0:
		return fmt.Sprintf("partitions %s and %d more are", strings.Join(names[:maxNamedPartitions], ", "), more)
	default:
		return "partitions " + strings.Join(names, ", ") + " are"
	}
}

func deadLetterFindings(p *processorReport) []finding {
	var recent, dead int64
	for _, part := range p.Partitions {
		recent, dead = recent+part.recent.Handled, dead+part.recent.DeadLetters
	}
	share := float64(dead) / float64(max(recent, dead, 1))
	if share < deadLetterShare {
		return nil
	}
	text := fmt.Sprintf("%s: %.0f%% of the recent messages were dead-lettered (%d of %d)", p.Group, 100*share, dead, recent)
	if _, rate, known := ratesOf(p.Partitions); known {
		text += ", now at " + rateText(rate)
	}
	return []finding{{deadLetters, text + "; see the last errors"}}
}

func probeFindings(name string, probes probeReport) []finding {
	switch {
	case probes.Unhealthy != "":
		return []finding{{unhealthy, name + ": " + probes.Unhealthy}}
	case probes.Unready != "":
		return []finding{{unready, name + ": " + probes.Unready}}
	}
	return nil
}

func viewFindings(view viewReport) []finding {
	name := "view " + view.Table
	findings := probeFindings(name, view.probeReport)
	if view.State == "stale" {
		findings = append(findings, finding{staleView, name + ": it is not following its table"})
	}
	return findings
}

func emitterFindings(name string, emitter emitterReport) []finding {
	findings := probeFindings(name, emitter.probeReport)
	for _, w := range emitter.Writes {
		if w.StalledSeconds > 0 {
			findings = append(findings, finding{writesStalled, fmt.Sprintf("%s: %s has acknowledged nothing for %s", name, w.Topic, durationText(w.StalledSeconds))})
		}
	}
	return findings
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func rateText(perSecond float64) string {
	if perSecond > 0 && perSecond < 10 {
		return fmt.Sprintf("%.1f/s", perSecond)
	}
	return fmt.Sprintf("%.0f/s", perSecond)
}

func durationText(seconds float64) string {
	switch {
	case seconds < 1:
		return fmt.Sprintf("%.0f ms", seconds*1000)
	case seconds < 120:
		return fmt.Sprintf("%.0f s", seconds)
	default:
		return (time.Duration(seconds) * time.Second).String()
	}
}
