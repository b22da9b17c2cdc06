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
