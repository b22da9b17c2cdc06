package docs_test

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// read returns the files that match some patterns, by name.
func read(t *testing.T, patterns ...string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, pattern := range patterns {
		names, _ := filepath.Glob(pattern)
		for _, name := range names {
			text, err := os.ReadFile(name)
			if err != nil {
				t.Fatal(err)
			}
			files[name] = strings.ReplaceAll(string(text), "\r\n", "\n")
		}
		if len(names) == 0 {
			t.Fatal("no file matches", pattern)
		}
	}
	return files
}

func matches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func goBlocks(page string) []string { return matches("(?s)```go\n(.*?)```", page) }

func words(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestTheTutorialQuotesItsExample(t *testing.T) {
	var example string
	for _, text := range read(t, "../examples/orders/*.go") {
		example += words(text)
	}
	blocks := goBlocks(read(t, "tutorial.md")["tutorial.md"])
	for _, block := range blocks {
		if !strings.Contains(example, words(block)) {
			t.Errorf("examples/orders does not have:\n%s", block)
		}
	}
	if len(blocks) == 0 {
		t.Error("the tutorial has no code")
	}
}

// A block holds either declarations or statements. It may use what testdata/prelude.go declares.
func TestTheOtherPagesCompile(t *testing.T) {
	prelude := read(t, "testdata/prelude.go")[filepath.FromSlash("testdata/prelude.go")]
	header := prelude[:strings.Index(prelude, "\n)\n")+3]
	files := token.NewFileSet()
	packages := compiled(t, files, matches(`"(.*)"`, header))
	checked := 0
	for name, page := range read(t, "*.md", "../*.md") {
		if name == "tutorial.md" {
			continue
		}
		for _, block := range goBlocks(page) {
			checked++
			if problems := compile(files, packages, prelude, header, block); len(problems) > 0 {
				t.Errorf("%s: %v in:\n%s", name, problems, block)
			}
		}
	}
	if checked == 0 || len(compile(files, packages, prelude, header, "goka.On(clicks, onPaid)")) == 0 {
		t.Error("this test would not notice a mistake")
	}
}

func compiled(t *testing.T, files *token.FileSet, paths []string) types.Importer {
	list := exec.CommandContext(t.Context(), "go", append([]string{"list", "-export", "-f", "{{.Export}}"}, paths...)...)
	list.Stderr = os.Stderr
	exports, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	return importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(strings.Split(string(exports), "\n")[slices.Index(paths, path)])
	})
}

func compile(files *token.FileSet, packages types.Importer, prelude, header, block string) (problems []error) {
	own, err := parser.ParseFile(files, "block", header+block, 0)
	if err != nil {
		own, err = parser.ParseFile(files, "block", fmt.Sprintf("%sfunc _() {\n%s\n}", header, block), 0)
	}
	shared, preludeErr := parser.ParseFile(files, "prelude", prelude, 0)
	if err != nil || preludeErr != nil {
		return []error{err, preludeErr}
	}
	// An excerpt may leave names unused, and its own declarations come before the prelude's.
	harmless := regexp.MustCompile(`and not used|^prelude.* redeclared in this block|other declaration of`)
	config := types.Config{Importer: packages, Error: func(err error) {
		if !harmless.MatchString(err.Error()) {
			problems = append(problems, err)
		}
	}}
	_, _ = config.Check("manual", files, []*ast.File{own, shared}, nil)
	return problems
}

func TestLinksLeadSomewhere(t *testing.T) {
	for name, page := range read(t, "*.md", "../*.md") {
		prose := regexp.MustCompile("(?s)```.*?```|`[^`]*`").ReplaceAllString(page, "")
		for _, link := range matches(`\]\(([^):]*)\)`, prose) {
			file, anchor, _ := strings.Cut(link, "#")
			target := name
			if file != "" {
				target = filepath.Join(filepath.Dir(name), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", name, err)
			} else if anchor != "" && !slices.Contains(anchors(read(t, target)[target]), anchor) {
				t.Errorf("%s: %s has no such heading", name, link)
			}
		}
	}
}

func anchors(page string) (list []string) {
	for _, heading := range matches(`(?m)^#+ (.*)`, page) {
		list = append(list, strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading), ""), " ", "-"))
	}
	return list
}

func TestEveryOptionIsListed(t *testing.T) {
	listed := matches("(?m)^\\| `(With\\w+)`", read(t, "configuration.md")["configuration.md"])
	var exported []string
	for _, source := range read(t, "../*.go") {
		exported = append(exported, matches(`(?m)^func (With\w+)`, source)...)
	}
	slices.Sort(listed)
	if !slices.Equal(listed, slices.Sorted(slices.Values(exported))) || len(listed) == 0 {
		t.Errorf("the page lists %v\nand there are %v", listed, exported)
	}
}

// go doc shows no methods for an alias, so its comment has to list them.
func TestTheMainAliasesListTheirMethods(t *testing.T) {
	const path = "github.com/goka/goka"
	goka, err := compiled(t, token.NewFileSet(), []string{path}).Import(path)
	if err != nil {
		t.Fatal(err)
	}
	source := read(t, "../names.go")[filepath.FromSlash("../names.go")]
	for _, alias := range []string{"Context", "Graph", "Input", "View", "Emitter"} {
		comment := strings.Join(matches(`((?:\t//.*\n)+)\t`+alias+`\b`, source), "")
		listed := matches(`//\t(\w+)\(`, comment)
		var methods []string
		for method := range types.NewMethodSet(types.NewPointer(goka.Scope().Lookup(alias).Type())).Methods() {
			if method.Obj().Exported() {
				methods = append(methods, method.Obj().Name())
			}
		}
		slices.Sort(listed)
		slices.Sort(methods)
		if len(methods) == 0 || !slices.Equal(listed, methods) {
			t.Errorf("the comment of %s lists %v\nand its methods are %v", alias, listed, methods)
		}
	}
}
