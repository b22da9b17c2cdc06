package flow

import (
	"errors"
	"fmt"
	"slices"

	"github.com/goka/goka/internal/topology"
)

func (app *App) compile() (*topology.Topology, error) {
	if app.compiled == nil || len(app.mistakes) > 0 {
		built, err := app.build()
		if err != nil {
			return nil, fmt.Errorf("app %q: %w", app.name, err)
		}
		app.compiled = built
	}
	return app.compiled, nil
}

func (app *App) build() (*topology.Topology, error) {
	if err := errors.Join(app.mistakes...); err != nil {
		return nil, err
	}
	var nodes []*topology.Node
	for _, s := range app.stages {
		n, err := s.node()
		if err != nil {
			return nil, fmt.Errorf("stage %s: %w", s.name, err)
		}
		nodes = append(nodes, n)
	}
	return topology.NewApp(app.name, nodes, slices.Clone(app.changeable))
}

// String returns a line for each way from a source or stage to a later stage or an output. It says which of them are direct, and
// why the others need a trip through Kafka. It takes all stages to have one partition count. An app with mistakes gives those.
func (app *App) String() string {
	t, err := app.build()
	if err != nil {
		return err.Error()
	}
	return t.Place(nil).String()
}
