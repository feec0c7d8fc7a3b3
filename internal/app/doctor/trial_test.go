package doctor

import (
	"strings"
	"testing"
)

func TestTrialSkipsAFrameworkWithoutAProgram(t *testing.T) {
	var out strings.Builder
	if passed := (report{&out}).trial("python3", "NewFramework"); !passed || !strings.Contains(out.String(), "skipped") {
		t.Errorf("the trial returned %v and printed %q", passed, &out)
	}
}
