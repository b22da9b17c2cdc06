package examples_test

import (
	"go/parser"
	"go/token"
	"regexp"
	"testing"

	"github.com/goka/goka/internal/kafkatest"
)

func TestAnExampleImportsNothingThatAnotherModuleCannot(t *testing.T) {
	t.Parallel()
	internal := regexp.MustCompile(`/internal[/"]`)
	paths := goFiles(t, root+"/examples")
	if len(paths) == 0 {
		t.Fatal("there are no examples")
	}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ImportsOnly)
		kafkatest.Must(t, err)
		for _, imported := range file.Imports {
			if internal.MatchString(imported.Path.Value) {
				t.Errorf("%s imports %s", path, imported.Path.Value)
			}
		}
	}
}
