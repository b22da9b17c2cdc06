package record

import "testing"

// storedWinners is the metadata of a key with a deletion at its first inlet, and at its second a stray that hides a row.
const storedWinners = "\x00\x01\x03\x0f" + "\x04\x02\x07\x08" + "\x3b\x05\x09\x01\x06\x03row\x04\x05"

func TestWinnersKeepTheirFormatAndGoWithTheWatermark(t *testing.T) {
	deletion := Winner{Placement: Placement{Partition: 2, Timestamp: 7}, Until: 8}
	stray := Winner{Inlet: 1, Placement: Placement{5, 9, true}, Stray: true, Hidden: []byte("row"), HiddenFrom: Placement{1, 6, true}, Since: 4, RowsSince: 5}
	metadata := KeyMetadata{Winners: Winners(nil).With(Winner{Inlet: 1}).With(deletion).With(stray)}
	wantSame(t, storedWinners, string(metadata.Encode()), nil)

	parsed, err := ParseKeyMetadata([]byte(storedWinners))
	got, _ := parsed.Winners.Of(1)
	wantSame(t, stray, got, err)
	quick, ok := OnlyWinners([]byte(storedWinners))
	metadata.Expires = 1
	if _, alsoOK := OnlyWinners(metadata.Encode()); !ok || alsoOK || string(quick) != string(parsed.Winners) {
		t.Errorf("OnlyWinners gives %q, %t, and %t with an expiry", quick, ok, alsoOK)
	}
	schedule, err := ScheduleOf([]byte(storedWinners))
	wantSame(t, int64(8), schedule.Due[EventClock], err)
	wantSame(t, parsed.Winners, parsed.Winners.After(7), nil)
	wantSame(t, Winners(nil).With(stray), parsed.Winners.After(8), nil)
}
