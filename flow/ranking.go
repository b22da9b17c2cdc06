package flow

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
)

// A Ranking says which rows or events come first. Make one with [Highest] or [Lowest].
type Ranking[T any] struct{ ranking ranking }

// Highest ranks by a score, from the highest down. Strings go by their bytes, and NaN comes last.
func Highest[T any, S cmp.Ordered](score func(T) S) Ranking[T] {
	return Ranking[T]{rankingBy(criterion{score, func(value any) any { return score(as[T](value)) }, true})}
}

// Lowest is [Highest] from the lowest up. NaN still comes last.
func Lowest[T any, S cmp.Ordered](score func(T) S) Ranking[T] {
	return Ranking[T]{rankingBy(criterion{score, func(value any) any { return score(as[T](value)) }, false})}
}

// Then returns a ranking in which next decides between those that r finds equal.
func (r Ranking[T]) Then(next Ranking[T]) Ranking[T] {
	return Ranking[T]{r.ranking.then(next.ranking)}
}

// WithTies returns a ranking that also keeps all that are equal to the last one kept.
func (r Ranking[T]) WithTies() Ranking[T] {
	r.ranking.ties = true
	return r
}

// A ranking gives each value a rank: bytes that sort as the values do, and that no other rank starts with.
// Ranks are stored, so a store keeps the order, and no stored value is decoded to be compared.
type ranking struct {
	criteria []criterion
	ties     bool
}

type criterion struct {
	given      any // the user's function
	score      func(value any) any
	descending bool
}

func rankingBy(c criterion) ranking { return ranking{criteria: []criterion{c}} }

func (r ranking) then(next ranking) ranking {
	return ranking{slices.Concat(r.criteria, next.criteria), r.ties || next.ties}
}

// String says how the stored ranks were made.
func (r ranking) String() string {
	var each []string
	for _, c := range r.criteria {
		direction := "lowest"
		if c.descending {
			direction = "highest"
		}
		each = append(each, fmt.Sprint(direction, " ", reflect.TypeOf(c.given).Out(0).Kind()))
	}
	if r.ties {
		return strings.Join(each, " then ") + " with ties"
	}
	return strings.Join(each, " then ")
}

func (r ranking) rank(value any) []byte {
	rank := make([]byte, 0, 8*len(r.criteria))
	for _, c := range r.criteria {
		score := reflect.ValueOf(c.score(value))
		if score.CanFloat() && math.IsNaN(score.Float()) {
			rank = binary.BigEndian.AppendUint64(rank, math.MaxUint64)
			continue
		}
		from := len(rank)
		rank = appendAscending(rank, score)
		for i := from; c.descending && i < len(rank); i++ {
			rank[i] = ^rank[i]
		}
	}
	return rank
}

func appendAscending(rank []byte, score reflect.Value) []byte {
	const sign = 1 << 63
	switch {
	case score.CanInt():
		return binary.BigEndian.AppendUint64(rank, uint64(score.Int())^sign)
	case score.CanUint():
		return binary.BigEndian.AppendUint64(rank, score.Uint())
	case score.CanFloat() && score.Float() < 0:
		return binary.BigEndian.AppendUint64(rank, ^math.Float64bits(score.Float()))
	case score.CanFloat(): // the two zeros become one
		return binary.BigEndian.AppendUint64(rank, math.Float64bits(score.Float())|sign)
	default:
		return append(append(rank, strings.ReplaceAll(score.String(), "\x00", "\x00\x01")...), 0, 0)
	}
}
