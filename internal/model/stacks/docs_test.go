package stacks

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestManualListsTheCategoryRules(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/frameworks.md")
	if err != nil {
		t.Fatal(err)
	}
	var listed, rules []string
	for _, line := range regexp.MustCompile(`(?m)^[a-z_]+  +(file|function|op) .*`).FindAllString(string(manual), -1) {
		listed = append(listed, strings.Join(strings.Fields(line), " "))
	}
	for _, rule := range frameRules {
		line := rule.category
		if rule.file != nil {
			line += fmt.Sprint(" file ", rule.file)
		}
		if rule.function != nil {
			line += fmt.Sprint(" function ", rule.function)
		}
		rules = append(rules, line)
	}
	for _, rule := range opRules {
		rules = append(rules, fmt.Sprint(rule.category, " op ", rule.op))
	}
	if diff := cmp.Diff(rules, listed); diff != "" {
		t.Errorf("docs/frameworks.md differs from the code (-code +manual):\n%s", diff)
	}
}
