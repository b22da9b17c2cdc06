package topology

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
)

// String has a line for each edge of an app, and for each topic that it writes.
func (l *Layout) String() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	line := func(from, to, how string) { _, _ = fmt.Fprintf(table, "%s\t-> %s\t%s\n", from, to, how) } // a builder never fails
	for in := range l.inputs() {
		for _, send := range in.Wiring.Sends {
			how := map[Route]string{Direct: "direct", DirectIfHome: "direct, or a trip for a key of another partition", Trip: "trip: " + send.why}
			line(in.Name, send.To, how[send.Route])
		}
		for _, out := range slices.Compact(slices.Sorted(slices.Values(in.Writes))) {
			if to := l.places[out].input; to == nil || to.Kind == External {
				line(in.Name, out, "output")
			}
		}
	}
	_ = table.Flush()
	return text.String()
}
