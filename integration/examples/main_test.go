// These tests build the examples, and run them as a user would: with flags, files, signals and HTTP.
// They are kept apart from the examples, since they need helpers that a copy of one could not import.
package examples_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/goka/goka/internal/kafkatest"
)

const root = "../.."

var programs struct {
	dir    string
	builds sync.Map // by name, a function that builds that example once
}

func TestMain(m *testing.M) {
	var err error
	if programs.dir, err = os.MkdirTemp("", "goka-examples-"); err != nil {
		panic(err)
	}
	kafkatest.Main(m, nil, goleak.Cleanup(func(code int) {
		_ = os.RemoveAll(programs.dir)
		os.Exit(code)
	}))
}

// example returns an example's program, not yet started.
func example(t *testing.T, name string, args ...string) *kafkatest.Process {
	t.Helper()
	return kafkatest.Command(t, build(t, name), args...)
}

// build returns the path of an example's program, which it builds once.
func build(t *testing.T, name string) string {
	t.Helper()
	if os.Getenv("GOKA_BROKERS") != "" && !slices.Contains([]string{"counter", "sharded", "sink"}, name) {
		t.Skip("is tested on its embedded broker")
	}
	path := filepath.Join(programs.dir, name)
	once, _ := programs.builds.LoadOrStore(name, sync.OnceValues(func() ([]byte, error) {
		goFiles(t, root) // go test reuses a result until something changes that the test itself has looked at
		return exec.Command("go", "build", "-o", path, root+"/examples/"+name).CombinedOutput()
	}))
	if output, err := once.(func() ([]byte, error))(); err != nil {
		t.Fatalf("build %s: %v\n%s", name, err, output)
	}
	return path
}

// goFiles lists the Go files under a directory.
func goFiles(t *testing.T, dir string) (paths []string) {
	t.Helper()
	kafkatest.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err == nil && entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case strings.HasSuffix(path, ".go"):
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}
