package page

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/chromedp/chromedp/kb"
)

func (p *tab) colours(selector string) []string {
	p.t.Helper()
	return slices.Compact(each[string](p, selector, `getComputedStyle(e).backgroundColor`))
}

func TestALineHasOneColour(t *testing.T) {
	p := open(t, job(t, "").report())
	inTimeline := func(line string) []string {
		return p.colours(fmt.Sprintf(`#memory .legend li:has([title^=%q]) .swatch`, line))
	}
	want := inTimeline("keep_result")
	for _, place := range []string{".arena .blocker", `.blockers [title^="keep_result"] .swatch`, `#lines [title^="keep_result"] .swatch`} {
		if got := p.colours(place); len(want) != 1 || !slices.Equal(got, want) {
			t.Errorf("%s has the colour %s, and the timeline %s", place, got, want)
		}
	}
	want = inTimeline("update")
	for range 2 {
		if p.press("#rank", kb.ArrowDown); len(want) != 1 || !slices.Equal(inTimeline("update"), want) {
			t.Errorf("a rank has the colour %s, and the job %s", inTimeline("update"), want)
		}
	}
}

// luminance is that of WCAG 2.
func luminance(t *testing.T, colour string) (sum float64) {
	var channels [3]float64
	_, err := fmt.Sscanf(colour, "rgb(%f, %f, %f)", &channels[0], &channels[1], &channels[2])
	must(t, err)
	for i, weight := range []float64{0.2126, 0.7152, 0.0722} {
		sum += weight * math.Pow((channels[i]/255+0.055)/1.055, 2.4)
	}
	return sum
}

func TestDimmedFramesStayReadable(t *testing.T) {
	p := open(t, job(t, "").report())
	p.press("#search", "remember")
	for range 2 {
		frames := each[[3]string](p, "#flame .dimmed",
			`[getComputedStyle(e.querySelector("rect")).fill, getComputedStyle(e.querySelector("div")).color, getComputedStyle(e).opacity]`)
		for _, frame := range frames {
			a, b := luminance(t, frame[0])+0.05, luminance(t, frame[1])+0.05
			if contrast := max(a/b, b/a); contrast < 4.5 || frame[2] != "1" {
				t.Errorf("%s has a contrast of %.1f", frame, contrast)
			}
		}
		if len(frames) == 0 {
			t.Error("no frame is dimmed")
		}
		p.click("#theme")
	}
}

func TestPressingARowMovesNothing(t *testing.T) {
	inEachBrowser(t, func(t *testing.T) {
		p := open(t, llama(t, "").report())
		p.resize(1280, 720)
		for view, row := range map[string]string{"stacks": `#lines .line[title^="load"]`, "layers": branch("lm_head") + " .pick"} {
			p.view(view)
			eval[bool](p, `scrollTo(0, document.body.scrollHeight), true`)
			_, before := p.point(row, 0.5)
			for _, pressed := range []string{"true", "false"} {
				p.click(row)
				got := each[string](p, row, `e.ariaPressed + " " + (e === document.activeElement) + " " + (b => b.y + b.height / 2)(e.getBoundingClientRect()).toFixed()`)
				if want := fmt.Sprintf("%s true %.0f", pressed, math.Round(before)); !slices.Equal(got, []string{want}) {
					t.Errorf("by %s, the row's state, focus and place are %q, want %q", view, got, want)
				}
			}
		}
	})
}

func TestArenaBlocksAreNamed(t *testing.T) {
	p := open(t, job(t, "").report())
	// The block is at the arena's other end, and 5 pixels wide.
	p.hoverAt(".arena:first-child", 0.2)
	p.wantText(".map .detail", "4.0 MiB keep_result train.py:41", "an arena of 1.0 GiB")
	p.press(".arena:first-child", kb.ArrowDown+kb.ArrowDown+kb.ArrowDown+kb.ArrowDown+kb.ArrowDown+kb.ArrowDown+kb.ArrowRight)
	p.wantText(".map .detail", "60 MiB update train.py:20")
	p.keys(kb.Enter)
	p.wantText(`#lines [aria-pressed="true"]`, "update")
}

func TestRequestsBoxDoesNotCutItsLabel(t *testing.T) {
	for _, s := range []*studio{job(t, ""), llama(t, "")} {
		p := open(t, s.report())
		whole := each[bool](p, ".request", `((words, box) => words.right <= box.left || words.left >= box.right ||
			words.left >= box.left && words.right <= box.right)(...["span", "i"].map(tag => e.querySelector(tag).getBoundingClientRect()))`)
		if len(whole) == 0 || slices.Contains(whole, false) {
			t.Errorf("which labels are whole: %v", whole)
		}
	}
}
