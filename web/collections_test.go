package web_test

import (
	"encoding/json"
	"strconv"
	"testing"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/gokatest"
	"github.com/goka/goka/web"
)

func TestALookupShowsCollectionsAPageAtATime(t *testing.T) {
	in, table := goka.NewStream("in", codec.String()), goka.NewTable("notes-table", codec.Int64())
	notes := goka.NewMap[int64]("notes", codec.String())
	tt := gokatest.New(t)
	gokatest.Start(tt, goka.Define("notes", table).Keep(notes).Input(goka.On(in, func(ctx *goka.Context[int64], text string) error {
		for i := range int64(120) {
			notes.Of(ctx).Put(i, text)
		}
		return nil
	})))
	tt.Send(in.Message("ann", hostile))
	inspector := web.NewInspector()
	web.EnableLookup(inspector, "t", gokatest.View(tt, table))

	var shown, pages int
	for from := ""; pages == 0 || from != ""; pages++ {
		var answer struct {
			Collections []struct {
				Name, Next string
				Length     int
				Entries    []entry
			}
		}
		body := get(inspector, "/?"+question("t", "ann")+"&collection=notes&from="+from).Body
		if err := json.Unmarshal(body.Bytes(), &answer); err != nil || len(answer.Collections) != 1 || answer.Collections[0].Length != 120 {
			t.Fatalf("%v: %s", err, body)
		}
		for _, e := range answer.Collections[0].Entries {
			if e.Key != strconv.Itoa(shown) || e.Value != hostileShown {
				t.Fatalf("entry %d is shown as %+v", shown, e)
			}
			shown++
		}
		from = answer.Collections[0].Next
	}
	if shown != 120 || pages != 3 {
		t.Errorf("%d pages show %d entries", pages, shown)
	}
}
