package handlers

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/goka/goka/context"
	"github.com/goka/goka/internal/collections"
	"github.com/goka/goka/internal/eventtime"
	"github.com/goka/goka/internal/record"
	"github.com/goka/goka/internal/topology"
)

// CheckHandlers is given the number of inputs.
func CheckHandlers(inputs int, middleware []context.Middleware) (err error) {
	if inputs == 0 {
		err = errors.New("there is no input")
	}
	if slices.ContainsFunc(middleware, func(m context.Middleware) bool { return m == nil }) {
		err = errors.Join(err, errors.New("a middleware is nil"))
	}
	return err
}

// maxCalls bounds the goroutines of an asynchronous input, for each partition.
const maxCalls = 10_000

// CheckCallLimit returns an error that reads on from the name of an input or a stage.
func CheckCallLimit(limit int) error {
	if limit < 1 || limit > maxCalls {
		return fmt.Errorf("has a limit of %d calls, which is not between 1 and %d", limit, maxCalls)
	}
	return nil
}

// AddTopics appends what some public topics declare, and returns what is wrong with them.
func AddTopics[T context.Topic](declared *[]topology.Topic, topics []T, role string) (err error) {
	for _, t := range topics {
		if any(t) == nil {
			return fmt.Errorf("%s is nil", role)
		}
		*declared, err = append(*declared, topology.TopicOf(t)), errors.Join(err, topology.TopicOf(t).Err)
	}
	return err
}

// Kept is the part of a public map or list that declares it.
type Kept struct{ declared collections.Declaration }

// AnyKept is a type that embeds a [Kept].
type AnyKept interface {
	declaration() collections.Declaration
}

// NewKept returns the part for a declaration.
func NewKept(d collections.Declaration) Kept { return Kept{d} }

// DeclarationOf is the reverse of [NewKept].
func DeclarationOf(k Kept) collections.Declaration { return k.declaration() }

var errUndeclaredCollection = errors.New("a collection was not made by NewMap or NewList")

func (k Kept) declaration() collections.Declaration {
	if k.declared.Type == 0 {
		return collections.Declaration{Err: errUndeclaredCollection}
	}
	return k.declared
}

// AddCollections has a node keep some public maps and lists, and returns what is wrong with them.
func AddCollections[K AnyKept](p *topology.Node, kept []K) error {
	var problems []error
	for _, c := range kept {
		if any(c) == nil {
			problems = append(problems, errors.New("a collection is nil"))
			continue
		}
		switch d := c.declaration(); {
		case p.Table == nil:
			problems = append(problems, fmt.Errorf("collection %s needs a table, and the graph is stateless", d.Name))
		case slices.ContainsFunc(p.Collections, func(other collections.Declaration) bool { return other.Name == d.Name }):
			problems = append(problems, fmt.Errorf("collection %s is kept twice", d.Name))
		default:
			p.Collections, problems = append(p.Collections, d), append(problems, d.Err)
		}
	}
	return errors.Join(problems...)
}

// DefaultTime returns the settings that a graph or an app starts with.
func DefaultTime() eventtime.Settings {
	return eventtime.Settings{IdleTimeout: time.Minute, FutureBound: time.Minute}
}

// CheckTime refuses durations that make no sense.
func CheckTime(t eventtime.Settings) error {
	switch {
	case t.IdleTimeout <= 0:
		return fmt.Errorf("the idle timeout %s is not positive", t.IdleTimeout)
	case t.FutureBound < 0:
		return fmt.Errorf("the future bound %s is negative", t.FutureBound)
	}
	return nil
}

// CheckRoles lets a topic be read in one way only, and written in one way only.
func CheckRoles(p *topology.Node) error {
	type use struct {
		role  string
		names []string
	}
	var table []string
	if p.Table != nil {
		table = []string{p.Table.Name}
		checksums := map[record.InputID]string{}
		for _, name := range p.InputNames() {
			if other := checksums[record.IDOf(name)]; other != "" && other != name {
				return fmt.Errorf("the changelog cannot tell inputs %s and %s apart, since their names have one checksum", other, name)
			}
			checksums[record.IDOf(name)] = name
		}
	}
	for _, uses := range [][]use{
		{{"the group's table", table}, {"an input", p.InputNames()}, {"a join", topology.Names(p.Joins...)}, {"a lookup", topology.Names(p.Lookups...)}},
		{{"the group's table", table}, {"an output", topology.Names(p.Outputs...)}},
	} {
		roles := map[string]string{}
		for _, u := range uses {
			for _, name := range u.names {
				if earlier := roles[name]; earlier == u.role {
					return fmt.Errorf("topic %s is %s twice", name, u.role)
				} else if earlier != "" {
					return fmt.Errorf("topic %s is both %s and %s", name, earlier, u.role)
				}
				roles[name] = u.role
			}
		}
	}
	return nil
}
