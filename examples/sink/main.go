// Sink writes orders to SQLite in batches. A crash can make it write a batch again, and the
// messages' ids keep each order to one row. An order that the database refuses is set aside.
//
// Without flags it writes a sample on an embedded broker. With -brokers it runs until it is
// interrupted, and takes librdkafka's properties from the variables that begin with SINK_KAFKA_.
package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/mattn/go-sqlite3"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/demo"
)

var (
	brokers = flag.String("brokers", "", "comma-separated `addresses`, in place of the embedded broker and the sample")
	input   = flag.String("input", "orders", "the `topic` of the orders; what is set aside goes to TOPIC-dead")
	file    = flag.String("db", "", "the database's `file`; the default is a temporary one")
)

// An order is keyed by its customer.
type order struct{ Number, Cents int64 }

const (
	schema = `CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY, customer TEXT, number INTEGER, cents INTEGER CHECK (cents > 0))`
	insert = `INSERT INTO orders VALUES (?, ?, ?, ?) ON CONFLICT (id) DO NOTHING`
)

// save writes all of a batch or none of it.
func save(ctx context.Context, db *sql.DB, batch []goka.Received[order]) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	repeats := int64(len(batch))
	for _, m := range batch {
		result, err := tx.ExecContext(ctx, insert, m.ID, m.Key, m.Value.Number, m.Value.Cents)
		if err != nil {
			return errors.Join(err, tx.Rollback())
		}
		added, _ := result.RowsAffected() // SQLite always knows
		repeats -= added
	}
	if repeats > 0 {
		slog.Info("a batch had orders that were saved already", "count", repeats)
	}
	return tx.Commit()
}

func graph(db *sql.DB, orders goka.Stream[order], setAside goka.Stream[[]byte]) *goka.Graph[goka.None] {
	return goka.Stateless(orders.Name() + "-sink").
		Input(goka.OnBatch(orders, 100, 50*time.Millisecond, func(ctx context.Context, batch []goka.Received[order]) error {
			return save(ctx, db, batch)
		})).
		Output(setAside).
		OnError(func(f goka.Failure) goka.Action {
			refusal, _ := errors.AsType[sqlite3.Error](f.Err)
			if refusal.Code == sqlite3.ErrConstraint || errors.Is(f.Err, goka.ErrUndecodable) {
				return goka.DeadLetter(setAside)
			}
			return goka.Retry(time.Second) // the database is at fault, and not the order
		})
}

func run(ctx context.Context, c *demo.Cluster) (err error) {
	db, err := sql.Open("sqlite3", cmp.Or(*file, filepath.Join(c.Dir, "orders.db")))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	db.SetMaxOpenConns(1) // partitions write side by side, and SQLite has one writer
	if _, err := db.ExecContext(ctx, schema); err != nil {
		return err
	}
	orders, setAside := goka.NewStream(*input, codec.JSON[order]()), goka.NewStream(*input+"-dead", codec.Bytes())
	p, err := goka.NewProcessor(c.Brokers, graph(db, orders, setAside), append(c.Options, goka.WithPropertiesFromEnv("SINK_KAFKA_"))...)
	if err != nil {
		return err
	}
	if *brokers != "" {
		return p.Run(ctx)
	}

	var sample []goka.Message
	for number := range int64(1000) { // the first costs nothing, which the database refuses
		sample = append(sample, orders.Message(fmt.Sprint("customer-", number%20), order{number, 10 * number}))
	}
	if err := c.Send(ctx, []string{orders.Name(), setAside.Name()}, sample); err != nil {
		return err
	}
	if err := c.RunUntilCaughtUp(ctx, p.Run, orders.Name()+"-sink", orders.Name()); err != nil {
		return err
	}
	var rows int
	if err := db.QueryRowContext(ctx, `SELECT count(*) FROM orders`).Scan(&rows); err != nil {
		return err
	}
	fmt.Println("rows:", rows)
	return demo.Each(ctx, c, goka.NewTable(setAside.Name(), codec.String()), func(key, text string) { fmt.Println("set aside:", key, text) })
}

func main() {
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: sink [flags]\nIt writes orders to SQLite in batches.")
		flag.PrintDefaults()
	}
	if flag.Parse(); flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := demo.Run(strings.Fields(strings.ReplaceAll(*brokers, ",", " ")), run); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
