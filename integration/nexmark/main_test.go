// These tests run the Nexmark example and its queries. They need helpers that a copy of the example could not import.
package nexmark_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/goka/goka/examples/nexmark/queries"
	"github.com/goka/goka/internal/kafkatest"
)

const exampleDir = "../../examples/nexmark"

// program is the example's binary, which is built once.
var program struct {
	path  string
	build func() ([]byte, error)
}

func TestMain(m *testing.M) {
	program.path = filepath.Join(os.TempDir(), fmt.Sprint("goka-nexmark-", os.Getpid()))
	program.build = sync.OnceValues(exec.Command("go", "build", "-o", program.path, exampleDir).CombinedOutput)
	kafkatest.Main(m, func() { serve(os.Args[1], os.Args[2], os.Args[3], os.Args[4]) }, goleak.Cleanup(func(code int) {
		_ = os.Remove(program.path)
		os.Exit(code)
	}))
}

func mustFind(t *testing.T, name string) queries.Query {
	t.Helper()
	i := slices.IndexFunc(queries.All, func(q queries.Query) bool { return q.Name == name })
	if i < 0 {
		t.Fatal("there is no query", name)
	}
	return queries.All[i]
}

func launch(t *testing.T, input string, args ...string) *kafkatest.Process {
	t.Helper()
	_, err := os.ReadDir(exampleDir) // go test reuses a result until something changes that the test itself has looked at
	kafkatest.Must(t, err)
	if output, err := program.build(); err != nil {
		t.Fatalf("build the example: %v\n%s", err, output)
	}
	p := kafkatest.Command(t, program.path, append([]string{"-brokers", os.Getenv("GOKA_BROKERS")}, args...)...)
	p.Stdin = strings.NewReader(input)
	return p.Launch()
}

func printed(t *testing.T, p *kafkatest.Process) []string {
	t.Helper()
	if code := p.ExitCode(); code != 0 {
		t.Fatal("the exit code is", code)
	}
	return strings.FieldsFunc(p.Out.String(), func(r rune) bool { return r == '\n' })
}

func TestTheProgramPrintsAllRowsWhateverTheDates(t *testing.T) {
	for _, c := range []struct {
		name, query string
		days        int64
	}{
		{"two stages of windows", "q5", 0},
		{"the window of the ending stays open", "q8", 0},
		{"a throttle", "q9", 0},
		{"sessions in the future", "q11", 100_000},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			q, events := mustFind(t, c.query), awkwardEvents(3, 20)
			for _, e := range events {
				if e.Bid != nil { // the query that is moved takes only those
					e.Bid.Time += c.days * (24 * time.Hour).Milliseconds()
				}
			}
			if c.days > 0 {
				events = slices.DeleteFunc(events, func(e queries.Event) bool { return e.Bid == nil })
			}
			sameRows(t, q, printed(t, launch(t, lines(t, events), "-query", q.Name, "-")), q.Answer(events))
		})
	}
}

func TestTheProgramTakesTheEpochAndAFileFromWindows(t *testing.T) {
	t.Parallel()
	const file = "\ufeff" + `{"bid": {"auction": 7, "bidder": 1, "price": 5, "time": 0}}` + "\r\n\r\n" +
		`{"bid": {"auction": 7, "bidder": 2, "price": 9, "time": 86399999, "url": "x"}}` + "\r\n" +
		`{"bid": {"auction": 7, "bidder": 2, "price": 3, "time": 86400000}}`
	q := mustFind(t, "q17")
	sameRows(t, q, printed(t, launch(t, file, "-query", q.Name, "-")), []string{"7 1970-01-01 2 5 9 14", "7 1970-01-02 1 3 3 3"})
}

func TestAnEmptyFileHasNoRows(t *testing.T) {
	t.Parallel()
	if rows := printed(t, launch(t, "", "-query", "q7", "-")); len(rows) > 0 {
		t.Error(rows)
	}
}

func TestWithoutAFileTheProgramMakesEvents(t *testing.T) {
	t.Parallel()
	if rows := printed(t, launch(t, "", "-query", "q7")); len(rows) != 4 { // forty seconds of events, with one highest bid in each window
		t.Error(rows)
	}
}

func TestBadInputIsRefusedWithItsCause(t *testing.T) {
	const first = `{"bid":{"auction":1,"bidder":1,"price":1,"time":9000}}` + "\n\n"
	for _, c := range []struct{ query, line, want string }{
		{"q2", "", "one of q1, q3, q4, q5, q7, q8, q9, q11, q15, q17, q19, q20"},
		{"q1", `{"bid":{"auction":1`, "line 3: not an event in JSON: unexpected end"},
		{"q1", `{"bid":{"auction":1,"bidder":1,"price":"1","time":1}}`, "price"},
		{"q1", `{"bid":{"auction":1,"bidder":1,"time":1}}`, `line 3: the bid has no "price"`},
		{"q1", `{"bid":null}`, `line 3: the bid has no "auction"`},
		{"q1", `{"offer":{}}`, "line 3: want an object with just one of"},
		{"q1", `{"bid":{},"person":{}}`, "line 3: want an object with just one of"},
		{"q1", `{"bid":{"auction":1,"bidder":1,"price":-1,"time":1}}`, "line 3: the price -1"},
		{"q1", `{"person":{"id":1,"state":"","time":-5}}`, "line 3: the time -5"},
		{"q5", `{"person":{"id":1,"state":"","time":4999}}`, "line 3: the event is 4.001s behind"},
		{"q9", `{"auction":{"id":1,"seller":1,"category":1,"time":9000,"expires":3609001}}`, "line 3: the auction lasts longer"},
		{"q5", `{"person":{"id":1,"state":"","time":99999999999999}}`, "cannot close windows"},
	} {
		p := launch(t, first+c.line, "-query", c.query, "-")
		if p.ExitCode() != 1 || !p.Log.Has(c.want) || p.Out.String() != "" {
			t.Errorf("%s of %s: got %q, want %q", c.query, c.line, p.Log.String(), c.want)
		}
	}
}

func TestRowsRefusesWhatIsNoOutputOfTheQuery(t *testing.T) {
	q := mustFind(t, "q8")
	if rows, err := q.Rows([]byte(`[{"a":9007199254740993,"b":"x"},{"a":1,"b":2}]`)); err != nil || !slices.Equal(rows, []string{"9007199254740993 x", "1 2"}) {
		t.Error(rows, err)
	}
	for _, value := range []string{``, `{"a":1,"b":2`, `{"a":1}`, `{"a":1,"b":[2]}`, `7`} {
		if rows, err := q.Rows([]byte(value)); err == nil {
			t.Errorf("%q has the rows %q", value, rows)
		}
	}
}
