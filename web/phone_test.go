package web_test

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/goka/goka/internal/stats"
	"github.com/goka/goka/web"
)

// A flakyServer shows a shop of four partitions, whose count of commits rises with each report.
type flakyServer struct {
	inspector         *web.Inspector
	reports           atomic.Int64
	stuck, down, hang atomic.Bool
}

func newFlakyServer() *flakyServer {
	s := new(flakyServer)
	s.inspector = web.NewInspector(stats.NewSnapshotter(func() stats.Snapshot {
		p := shop(4)
		p.Commits = s.reports.Add(1)
		p.Partitions[3].State = stats.Restoring
		if s.stuck.Load() {
			p.Partitions[2].UnmarkedFor, p.Partitions[2].WaitingFor = time.Minute, stats.ForRetry
		}
		return stats.Snapshot{Processor: p}
	}))
	spaced := "a "
	web.EnableLookup(s.inspector, "t", table[string]{"": "of the empty key", spaced: "of the spaced key"})
	return s
}

func (s *flakyServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case s.down.Load():
		panic(http.ErrAbortHandler) // drops the connection
	case s.hang.Load():
		<-r.Context().Done()
	default:
		s.inspector.ServeHTTP(w, r)
	}
}

func (b *tab) awaitUpdate() {
	b.t.Helper()
	b.until(fmt.Sprintf(`$("h2").textContent !== %q`, b.eval(`$("h2").textContent`)))
}

const bannerAndTitle = `$("#verdict strong").textContent + "; " + document.title`

func TestTheBannerAndTheTitleNeverOutliveTheTruth(t *testing.T) {
	t.Parallel()
	const noContact = "No contact with the server; No contact · goka inspector"
	s := newFlakyServer()
	b := openOnPhone(t, s)
	b.want(bannerAndTitle, "Keeping up; Keeping up · goka inspector")

	b.eval(`getSelection().selectAllChildren($("td.number"))`)
	b.until(`$("#updated").textContent.startsWith("paused")`)
	s.stuck.Store(true)
	b.until(`document.title.startsWith("Stuck")`)
	s.down.Store(true)
	b.until(bannerAndTitle + fmt.Sprintf(" === %q", noContact))
	b.want(`getSelection().isCollapsed`, "false")

	b.enter("#filter", "1")
	b.want(bannerAndTitle, noContact)
	b.want(`document.body.innerText.includes("Keeping up")`, "false")
	s.down.Store(false)
	b.until(`document.title.startsWith("Stuck") && !$("#report").classList.contains("outdated")`)
}

func TestOnAPhone(t *testing.T) {
	t.Parallel()
	s := newFlakyServer()
	s.stuck.Store(true)
	b := openOnPhone(t, s)

	t.Log("the cause, the graph and the sign of more columns are in sight")
	const inSight = `((r) => r.width > 100 && r.left >= 0 && r.right <= 390)($(%q).getBoundingClientRect())`
	b.want(`$(".bad.detail").innerText.trim()`, "waiting for the retry of a failed message; see the last errors")
	b.want(fmt.Sprintf(inSight, ".bad.detail div"), "true")
	b.want(fmt.Sprintf(inSight, "svg"), "true")
	b.want(`document.documentElement.scrollWidth`, "390")
	wantAll(t, b.eval(`getComputedStyle($(".scroll"), "::before").content`), "more columns")

	t.Log("the focus and the scrolling survive an update")
	for range 5 {
		b.pressTab()
	}
	b.want(`window.focused = document.activeElement; focused.scrollLeft = 200; focused.className`, "scroll")
	b.awaitUpdate()
	b.want(`document.activeElement === focused && focused.scrollLeft`, "200")
	b.want(fmt.Sprintf(inSight, ".bad.detail div"), "true")
	b.pressTab()
	b.want(`document.activeElement.id`, "lookup-table")

	t.Log("the filter finds inputs, states and lists of numbers")
	for filter, want := range map[string]string{"orders": "2 3 0 1", "Running": "2 0 1", "1,2": "2 1", "running 0, 3": "0", "STUCK": "2", "bills": ""} {
		b.enter("#filter", filter)
		b.want(`[...$("table").querySelectorAll("tr:not(.detail) td:first-child")].map((td) => td.textContent).join(" ")`, want)
	}

	t.Log("a lookup quotes its key, and shows that it waits")
	lookUp := func(key, want string) {
		b.eval(fmt.Sprintf(`$("#lookup-key").value = %q; $("#lookup-form button").click()`, key))
		b.until(fmt.Sprintf(`$("#lookup-result").textContent === %q`, want))
	}
	lookUp("", `"" has the valueof the empty key`)
	lookUp("a ", `"a " has the valueof the spaced key`)
	s.hang.Store(true)
	lookUp("b", `waiting for "b"`)
}
