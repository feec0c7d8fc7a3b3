package findings

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTheManualHasEachCodeOfAdvice(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../../docs/advice.md")
	if err != nil {
		t.Fatal(err)
	}
	var listed []string
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z0-9_]+)` \\|").FindAllSubmatch(manual, -1) {
		listed = append(listed, string(row[1]))
	}
	slices.Sort(listed)
	// Several tables may have a row for one code, to word it for their own situation.
	if diff := cmp.Diff(slices.Compact(slices.Sorted(slices.Values(adviceCodes))), listed); diff != "" {
		t.Errorf("the codes differ (-tables +docs/advice.md):\n%s", diff)
	}
}

// followsAdvice matches the tests that follow advice without being a known case, as for native programs and doubts.
var followsAdvice = regexp.MustCompile(`^Test.*(Follow|Cure|Settle)`)

func TestEachCodeOfAdviceIsFollowed(t *testing.T) {
	t.Parallel()
	followed := map[string]bool{}
	addStrings := func(n ast.Node) bool {
		if literal, isLiteral := n.(*ast.BasicLit); isLiteral {
			followed[strings.Trim(literal.Value, `"`)] = true
		}
		return true
	}
	own, _ := filepath.Glob("*_test.go")
	whole, _ := filepath.Glob("../../../e2e/*_test.go")
	for _, name := range slices.Concat(own, whole) {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for n := range ast.Preorder(file) {
			switch n := n.(type) {
			case *ast.KeyValueExpr:
				if key, isName := n.Key.(*ast.Ident); isName && key.Name == "cures" {
					ast.Inspect(n.Value, addStrings)
				}
			case *ast.CallExpr:
				if function, isName := n.Fun.(*ast.Ident); isName && function.Name == "staleCase" {
					ast.Inspect(n, addStrings)
				}
			case *ast.FuncDecl:
				if followsAdvice.MatchString(n.Name.Name) {
					ast.Inspect(n, addStrings)
				}
			}
		}
	}
	for _, code := range slices.Compact(slices.Sorted(slices.Values(adviceCodes))) {
		if !followed[code] {
			t.Errorf("no test follows the advice %s: add it to the cures of a known case, or to a test that matches %s", code, followsAdvice)
		}
	}
}
