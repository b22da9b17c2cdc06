package flow

import "time"

// A StageOption changes how a stage keeps the table that it makes.
type StageOption struct{ apply func(*stageSettings) }

// stageSettings is what a stage's options have set.
type stageSettings struct {
	expireAfter *time.Duration // nil if its rows stay
	deletions   []*outlet
}

func (s *stage) settings(options []StageOption) (settings stageSettings) {
	for _, option := range options {
		s.app.require(option.apply != nil, "stage %s was given a zero StageOption", s.name)
		if option.apply != nil {
			option.apply(&settings)
		}
	}
	s.app.require(len(settings.deletions) == 0 || s.takesDeletions, "stage %s was given DeleteOn, which only ToTable takes: "+
		"the result of any other stage would depend on whether an event arrives before the deletion", s.name)
	return settings
}
