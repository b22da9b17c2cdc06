package flow

import "time"

// A StageOption changes how a stage keeps the table that it makes.
type StageOption struct{ apply func(*stageSettings) }

// stageSettings is what a stage's options have set.
type stageSettings struct {
	expireAfter *time.Duration // nil if its rows stay
}

func (s *stage) settings(options []StageOption) (settings stageSettings) {
	for _, option := range options {
		s.app.require(option.apply != nil, "stage %s was given a zero StageOption", s.name)
		if option.apply != nil {
			option.apply(&settings)
		}
	}
	return settings
}
