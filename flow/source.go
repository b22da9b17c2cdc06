package flow

// A SourceOption says how an app reads one of its sources.
type SourceOption struct{ apply func(source *input) }

func (in *input) configure(options []SourceOption) {
	for _, option := range options {
		in.stage.app.require(option.apply != nil, "source %s was given a zero SourceOption", in.name())
		if option.apply != nil {
			option.apply(in)
		}
	}
}

// AlignWith keeps a source's event time from passing that of the group which writes it. That group's partitions run at
// different speeds, and without this the fastest would make the others' events late. Give it once for each such group.
//
// The group must be a graph or an app of this library. Its outputs must carry the event time of
// the messages that caused them, in their timestamps or for [FromTimed]. An app's always do, and the source also waits for the grace of its stages.
func AlignWith(group string) SourceOption {
	return SourceOption{func(in *input) {
		app := in.stage.app
		app.require(group != "" && group != app.name, "source %s must be aligned with the name of another group", in.name())
		in.writers = append(in.writers, group)
	}}
}
