package top

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
)

var namedKeys = map[string]rune{
	"enter": tea.KeyEnter, "esc": tea.KeyEscape, "tab": tea.KeyTab, "down": tea.KeyDown,
	"end": tea.KeyEnd, "pgup": tea.KeyPgUp, "backspace": tea.KeyBackspace,
}

// press takes keys' names, or else text to type.
func press(m *model, keys ...string) {
	for _, key := range keys {
		if code, named := namedKeys[key]; named {
			m.Update(tea.KeyPressMsg{Code: code})
			continue
		}
		for _, r := range key {
			m.Update(tea.KeyPressMsg{Code: r, Text: string(r)})
		}
	}
}

func shown(m *model) string { return ansi.Strip(m.View().Content) }

// want checks for patterns, and for the absence of those that start with "!".
func want(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		bare, absent := strings.CutPrefix(pattern, "!")
		if regexp.MustCompile("(?m)"+bare).MatchString(text) == absent {
			t.Errorf("want %s in:\n%s", pattern, text)
		}
	}
}

func twoRanks(second int) *reading {
	return readingAt(second,
		held(100*mib, "weights", "rank=0"), held(100*mib, "weights", "pid=9", "device=1", "pod=train-1", "namespace=ml"),
		held(int64(second)*mib, "leak", "rank=0", "category=activations"), block{30 * mib, []string{"[cached]"}, []string{"rank=0", "state=cached"}},
		block{8 * mib, []string{"[allocated before the attach]"}, []string{"rank=0", "state=preexisting"}})
}

func watchTwoRanks() *model { return newModel("job", []*reading{twoRanks(1), twoRanks(5)}) }

func TestTotalsAndGrowth(t *testing.T) {
	m := watchTwoRanks()
	want(t, shown(m), `growth over the last 4s`,
		`^  0 +105 MiB +30 MiB +143 MiB +\+4.0 MiB  ▁█`, `^  1 +100 MiB +0 B +100 MiB +0  ▁▁`,
		`^  10 app rank 0 +105 MiB`, `^  9 app  ml/train-1 +100 MiB`, `^> weights < main +2 +200 MiB +0 `)
	press(m, "b")
	want(t, shown(m), `leak < main +1 +5.0 MiB +0 `)
	m.Update(update{readings: []*reading{twoRanks(7)}})
	want(t, shown(m), `growth in 2s since the baseline`, `leak < main +1 +7.0 MiB +\+2.0 MiB`)
	m.Update(update{readings: []*reading{readingAt(8)}})
	want(t, shown(m), `weights < main +0 +0 B +-200 MiB`)
}

func TestSortKeepsTheCursorOnItsRow(t *testing.T) {
	m := watchTwoRanks()
	press(m, "s")
	want(t, shown(m), `by growth.*\n> leak`)
	press(m, "s", "s")
	want(t, shown(m), `PROCESS.*\n  9 app.*\n  10 app`)
	press(m, "s", "down")
	m.Update(update{readings: []*reading{twoRanks(500)}})
	want(t, shown(m), `by bytes.*\n  leak.*\n  weights.*\n> \[cached\]`)
}

func TestFilterAndNarrowing(t *testing.T) {
	m := watchTwoRanks()
	press(m, "/", "MAIN activq", "backspace", "enter")
	want(t, shown(m), `"MAIN activ"`, `leak <`, `!weights`, `!9 app`, `^  0 .* 143 MiB`)
	press(m, "esc", "tab", "down", "enter")
	want(t, shown(m), `Only device 1$`, `weights < main +1 +100 MiB`, `!leak`, `!10 app`)
	press(m, "enter", "tab", "enter")
	want(t, shown(m), `Only process 10$`, `weights < main +1 +100 MiB`, `leak`, `9 app`)
	press(m, "/", "nothing", "enter", "enter", "down")
	want(t, shown(m), `STACK.*\n  none`)
	press(m, "esc")
	want(t, shown(m), `!Only`, `weights < main +2`)
}

func TestOpenStack(t *testing.T) {
	frames := []string{"forward@/env/site-packages/torch/linear.py", "step@/src/train.py"}
	for i := range 50 {
		frames = append(frames, fmt.Sprint("caller", i))
	}
	m := newModel("job", []*reading{readingAt(0, block{3 * mib, frames, []string{"op=MmBackward"}})})
	want(t, m.plain(), `^step train.py:5 \(through forward linear.py:5\) < caller0`)
	press(m, "enter")
	want(t, shown(m), `3,145,728 bytes in 1 block`, `op=MmBackward`, `10 app`, `forward  /env/site-packages/torch/linear.py:5`, `!caller49`)
	press(m, "end")
	want(t, shown(m), `caller49`, `!forward`)
	m.Update(update{readings: []*reading{{at: time.Unix(1, 0), isFirst: true}}})
	press(m, "pgup", "end", "esc")
	want(t, shown(m), `STACK.*\n  none`)
}

// crowded has more of everything than a screen holds, under hostile names.
func crowded() *model {
	const hostile = "\x1b]0;title\a\x1b[2J\r\n\xff\u009b\u202e漢字"
	var blocks []block
	for i := range 70 {
		blocks = append(blocks, block{int64(i+1) << 30, []string{fmt.Sprint("f", i, hostile, strings.Repeat("漢", 90), "@", hostile)}, []string{
			fmt.Sprint("pid=", i), fmt.Sprint("device=", i%8), "process=" + hostile, "pod=" + hostile, "op=" + hostile,
		}})
	}
	p := heapOf(blocks...)
	p.Comments = []string{"a note" + hostile}
	for i := range 9 {
		p.Comments = append(p.Comments, fmt.Sprint("incomplete: reason ", i, hostile, strings.Repeat(" and so on", 12)))
	}
	return newModel(hostile, []*reading{readingAt(0), readingOf(p, time.Unix(9, 0))})
}

func TestEveryScreenFitsAndIsHarmless(t *testing.T) {
	ownStyles := regexp.MustCompile(`\x1b\[[\d;]*m`)
	harmless := func(text string) bool {
		return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) })
	}
	if text := crowded().plain(); !harmless(text) {
		t.Errorf("the plain text is %q", text)
	}
	for _, size := range []tea.WindowSizeMsg{{Width: 1, Height: 1}, {Width: 20, Height: 5}, {Width: 60, Height: 15}, {Width: 80, Height: 24}, {Width: 250, Height: 70}} {
		m := crowded()
		m.Update(size)
		for _, key := range []string{"end", "enter", "end", "?", "esc", "tab", "end", "enter", "tab", "enter", "/", "\x1b"} {
			press(m, key)
			text := ownStyles.ReplaceAllString(m.View().Content, "")
			lines := strings.Split(text, "\n")
			if len(lines) != size.Height || !harmless(text) {
				t.Fatalf("at %v after %q, the screen is %q", size, key, lines)
			}
			for _, line := range lines {
				if ansi.StringWidth(line) > size.Width {
					t.Fatalf("at %v after %q, a line is too wide: %s", size, key, line)
				}
			}
			if size.Height >= 15 {
				want(t, text, `^incomplete: reason 0`, `reason 8|Press \? to read 9 warnings`)
			}
		}
	}
}

func TestEveryRowAndWarningCanBeReached(t *testing.T) {
	m := crowded()
	want(t, shown(m), `DEVICE 1-\d of 8`, `PROCESS 1-\d of 70`, `STACK 1-\d of 70`)
	press(m, "end")
	want(t, shown(m), `-70 of 70`, `^> .* 1.0 GiB +\+1.0 GiB`)
	press(m, "?", "end")
	want(t, shown(m), `a note`, `Quit`)
	press(m, "pgup")
	want(t, shown(m), `reason 8`)
	want(t, m.plain(), `reason 8`, `^note: a note`, `^and 40 smaller stacks`)
}

func TestLostSourceKeepsTheLastReading(t *testing.T) {
	m := watchTwoRanks()
	m.Update(update{err: errors.New("it is gone")})
	want(t, shown(m), `last read at`, `not live, trying again: it is gone`, `200 MiB`)
	m.Update(update{readings: []*reading{twoRanks(9)}})
	want(t, shown(m), `!not live`, `\+8.0 MiB`)
}

func TestSaveNeverOverwrites(t *testing.T) {
	dir, now := t.TempDir(), time.Now()
	t.Chdir(dir)
	var names []string
	for i := range int64(3) {
		name, err := save(heapOf(held(i, "f")), now)
		if err != nil {
			t.Fatal(err)
		}
		names = append(names, name)
	}
	for i, name := range names {
		data, _ := os.ReadFile(name)
		if p, err := parseProfile(strings.NewReader(string(data))); err != nil || p.Sample[0].Value[3] != int64(i) {
			t.Errorf("%s holds %v, %v", name, p, err)
		}
	}
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	m := watchTwoRanks()
	press(m, "w")
	want(t, shown(m), `^Cannot save: .*no such file`)
}
