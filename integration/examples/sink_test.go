package examples_test

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/mattn/go-sqlite3"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/goka/goka/internal/kafkatest"
)

func TestTheSinkSavesItsSample(t *testing.T) {
	t.Parallel()
	p := example(t, "sink").Launch()
	if p.ExitCode() != 0 || p.Out.String() != "rows: 999\nset aside: customer-0 {\"Number\":0,\"Cents\":0}\n" {
		t.Error(p.Out.String())
	}
}

func TestEachOrderHasOneRowAfterTwentyKills(t *testing.T) {
	t.Parallel()
	const kills, ordersPerRun, refusedEvery = 20, 1500, 997
	c, file := kafkatest.New(t), filepath.Join(t.TempDir(), "orders.db")
	input := c.Create(c.Name("orders"), 4)
	setAside := c.Create(c.Own(input+"-dead"), 1)
	if example(t, "sink", "-db", file).Launch().ExitCode() != 0 {
		t.Fatal("the sample did not create the database")
	}
	db, err := sql.Open("sqlite3", file+"?_journal_mode=WAL")
	kafkatest.Must(t, err)
	defer func() { kafkatest.Must(t, db.Close()) }()
	_, err = db.ExecContext(t.Context(), "DELETE FROM orders")
	kafkatest.Must(t, err)
	count := func(what string) (n int) {
		kafkatest.Must(t, db.QueryRowContext(t.Context(), "SELECT "+what+" FROM orders").Scan(&n))
		return n
	}
	launch := func() *kafkatest.Process {
		p := example(t, "sink", "-brokers", strings.Join(c.Brokers, ","), "-input", input, "-db", file)
		p.Env = append(p.Env, "SINK_KAFKA_GROUP_INSTANCE_ID=sink") // so that the group does not wait for the dead one
		return p.Launch()
	}

	sent, refused, replays, withBacklog := 0, map[string]bool{}, 0, 0
	for range kills {
		var records []*kgo.Record
		for ; len(records) < ordersPerRun; sent++ {
			value := fmt.Sprintf(`{"Number":%d,"Cents":%d}`, sent, sent%refusedEvery)
			if sent%refusedEvery == 0 {
				refused[value] = true
			}
			records = append(records, kafkatest.Keyed(input, 4, fmt.Sprint("customer-", sent%50), value))
		}
		c.Produce(records...)
		before, p := count("count(*)"), launch()
		p.Until("it has added rows", func() bool { return count("count(*)") > before })
		p.Signal(os.Kill)
		if p.Log.Has("saved already") {
			replays++
		}
		if c.Lag(input+"-sink", input) > 0 {
			withBacklog++
		}
	}
	p := launch()
	p.Until("all is committed", func() bool { return c.Lag(input+"-sink", input) == 0 })
	if code := p.Signal(os.Interrupt); code != 0 {
		t.Error("exit", code)
	}

	rows, numbers := count("count(*)"), count("count(DISTINCT number)")
	t.Logf("%d orders, %d refused, %d rows with %d numbers; %d kills left work, and %d runs wrote a batch again", sent, len(refused), rows, numbers, withBacklog, replays)
	if want := sent - len(refused); rows != want || numbers != want || replays == 0 || withBacklog < kills/2 {
		t.Errorf("want %d rows, through kills that leave work", want)
	}
	letters := map[string]bool{}
	for _, r := range c.Read(setAside) {
		letters[string(r.Value)] = true
	}
	if fmt.Sprint(letters) != fmt.Sprint(refused) {
		t.Errorf("set aside %v, want %v", letters, refused)
	}
}
