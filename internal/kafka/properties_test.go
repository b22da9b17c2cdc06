package kafka

import (
	"slices"
	"testing"

	"github.com/goka/goka/internal/config"
)

func TestAPropertyIsSetOnlyOnTheClientsThatUseIt(t *testing.T) {
	all := []role{admin, member, fetcher, producer}
	for name, want := range map[string][]role{
		"session.timeout.ms": {member}, "fetch.wait.max.ms": {fetcher},
		"transaction.timeout.ms": {producer}, "linger.ms": {producer}, "client.id": all,
	} {
		cfg := config.Config{Properties: map[string]string{name: "7"}}
		got := slices.DeleteFunc(slices.Clone(all), func(r role) bool { return settings(cfg, r, properties{})[name] != "7" })
		if !slices.Equal(got, want) {
			t.Errorf("%s is set on %v, want %v", name, got, want)
		}
	}
}
