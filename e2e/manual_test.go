package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/vramprof/vramprof/internal/model/warnings"
)

// page is a Markdown file of the manual, split into prose and code.
type page struct {
	path string
	// prose is the lines outside code blocks, and code those inside.
	prose, code []string
}

func readPage(path string) page {
	p, fenced := page{path: path}, false
	for line := range strings.SplitSeq(contents(path), "\n") {
		switch {
		case strings.HasPrefix(line, "```"):
			fenced = !fenced
		case fenced || strings.HasPrefix(line, "    "):
			p.code = append(p.code, strings.TrimSpace(line))
		default:
			p.prose = append(p.prose, line)
		}
	}
	return p
}

func manual(t *testing.T) (pages []page) {
	t.Helper()
	needSimulator(t) // the GPU bundle does not include the manual
	for _, pattern := range []string{"README.md", "docs/*.md", "deploy/README.md"} {
		paths, _ := filepath.Glob(filepath.Join(repository, pattern))
		if len(paths) == 0 {
			t.Fatalf("there is no %s", pattern)
		}
		for _, path := range paths {
			pages = append(pages, readPage(path))
		}
	}
	return pages
}

func (p page) name() string { return strings.TrimPrefix(p.path, repository+"/") }

// anchors returns the headings' names, as GitHub makes them.
func (p page) anchors() (names []string) {
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, line := range p.prose {
		if strings.HasPrefix(line, "#") {
			title := punctuation.ReplaceAllString(strings.ToLower(strings.TrimLeft(line, "# ")), "")
			names = append(names, strings.ReplaceAll(title, " ", "-"))
		}
	}
	return names
}

func TestManualsLinks(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^)#]*)(?:#([^)]*))?\)`)
	pages := manual(t)
	for _, p := range pages {
		for _, match := range link.FindAllStringSubmatch(strings.Join(p.prose, "\n"), -1) {
			target, anchor := p.path, match[2]
			if strings.Contains(match[1], "://") {
				continue
			} else if match[1] != "" {
				target = filepath.Join(filepath.Dir(p.path), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s, which does not exist", p.name(), match[1])
			} else if anchor != "" && !slices.Contains(readPage(target).anchors(), anchor) {
				t.Errorf("%s links to %s#%s, which is not a heading", p.name(), match[1], anchor)
			}
		}
	}
	for _, p := range pages[1:] {
		if !strings.Contains(contents(pages[0].path), "]("+p.name()+")") {
			t.Errorf("the README does not link to %s", p.name())
		}
	}
}

// groups returns the first group of each match.
func groups(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func TestReferenceHasEachCommandAndFlag(t *testing.T) {
	needSimulator(t)
	onSource(t, shimSource, func(t *testing.T, j *job) {
		sections := map[string]string{}
		for _, section := range strings.Split(contents(filepath.Join(repository, "docs", "commands.md")), "\n## ")[1:] {
			name, text, _ := strings.Cut(section, "\n")
			sections[name] = text
		}
		help, _ := j.invoke(0, "--help")
		commands := slices.DeleteFunc(groups(`(?m)^  ([a-z]+)  `, help), func(name string) bool { return name == "help" })
		if !slices.Equal(commands, keys(sections)) {
			t.Fatalf("the commands are %v, and the reference has %v", commands, keys(sections))
		}
		for name, text := range sections {
			help, _ := j.invoke(0, name, "--help")
			var spellings []string
			for _, flag := range groups(`(?m)^ +((?:-\w, )?--[a-z-]+)`, help) {
				flag = strings.ReplaceAll(flag, ", ", "|")
				spellings = append(spellings, strings.Split(flag, "|")...)
				if flag != "-h|--help" && !matches(text, `[^\w-](`+flag+`)[^\w-]`) {
					t.Errorf("the reference for %s lacks %s", name, flag)
				}
			}
			synopsis, _, _ := strings.Cut(strings.TrimSpace(text), "\n\n")
			for _, flag := range groups(`[ \[](--?[a-z][a-z-]*)`, synopsis) {
				if !slices.Contains(spellings, flag) {
					t.Errorf("the reference gives %s the flag %s, which it does not have", name, flag)
				}
			}
		}
	})
}

func TestReferenceHasEachWarningCode(t *testing.T) {
	needSimulator(t)
	codes := groups(`Code = "(\w+)"`, contents(filepath.Join(repository, "internal", "model", "warnings", "warnings.go")))
	_, section, _ := strings.Cut(contents(filepath.Join(repository, "docs", "findings.md")), "\n| Code | Level |")
	if listed := groups("(?m)^\\| `(\\w+)`", section); len(codes) == 0 || !slices.Equal(listed, codes) {
		t.Fatalf("the codes are %v, and the reference has %v", codes, listed)
	}
	for _, code := range codes {
		if level := warnings.Code(code).New("").Level; !matches(section, fmt.Sprintf("(?m)^\\| `%s` \\|[^|]*`%s`", code, level)) {
			t.Errorf("the reference does not give %s its usual level, %s", code, level)
		}
	}
}

// commands returns a page's command lines, without sudo, srun or a comment.
func (p page) commands() []string {
	if p.name() == "docs/commands.md" {
		return nil // its lines are synopses, which have a test of their own
	}
	return groups(`(?m)^(?:\$ |sudo |exec |srun )*(?:bin/)?((?:vramprof|go tool pprof) .*?)(?: +#.*)?$`, strings.Join(p.code, "\n"))
}

// The manual's commands run in a shell, page by page and in order, in a folder
// that has the recordings which they name.
func TestManualsCommands(t *testing.T) {
	pages := manual(t)
	tool, err := pprofTool()
	must(t, err)
	onSource(t, shimSource, func(t *testing.T, recorder *job) {
		for _, rank := range []string{"1", "0"} {
			recorder.out = "rank" + rank
			recorder.setenv("RANK", rank)
			p := recorder.start(program("service"))
			p.send(sampleOrders)
			p.wait().wantStatus(0)
		}

		recorder.out, recorder.flags = "served", []string{"--listen", "0", "--host"}
		served := recorder.start(program("service"))
		address, service := strings.TrimPrefix(served.asServer().url, "http://"), served.asService()
		service.order("l")

		count := 0
		for _, p := range pages {
			commands := p.commands()
			if count += len(commands); len(commands) == 0 {
				continue
			}
			t.Run(p.name(), func(t *testing.T) {
				r := reader{job: newJob(t, shimSource), pprof: tool, address: address, servedPID: service.ownPID}
				r.prepareFolder(recorder)
				for _, line := range commands {
					r.follow(line)
				}
			})
		}
		if count < 30 {
			t.Errorf("only %d commands were found in the manual", count)
		}
		served.wait().wantStatus(0)
	})
}

// sampleOrders make the program service leak, and then run out of memory.
const sampleOrders = "l\nl\no\n"

// reader runs the commands of one page, as a reader of the manual would.
type reader struct {
	*job
	pprof string
	// address is that of a vramprof which serves the process servedPID.
	address   string
	servedPID int
}

// prepareFolder gives the reader the recordings, files and variables that the manual's commands use.
func (r reader) prepareFolder(recorder *job) {
	// attach needs our privileges, and pprof is in a folder that others may not enter.
	r.user = nil
	r.setenv("PATH", stage+":"+r.getenv("PATH"))
	r.setenv("SLURM_PROCID", "0")
	r.setenv("RANK", "0")
	r.write("token", strings.Repeat("secret", 6))
	for from, names := range map[string][]string{"rank0": {"rank0", "out", "before"}, "rank1": {"rank1", "job/rank1", "after"}} {
		for _, name := range names {
			must(r.t, os.CopyFS(r.path(name), os.DirFS(recorder.path(from))))
		}
	}
}

// follow runs a command, with our own programs, PIDs and ports, and shorter times.
func (r reader) follow(documented string) {
	r.t.Helper()
	line := documented
	replace := func(pattern, with string) { line = regexp.MustCompile(pattern).ReplaceAllString(line, with) }
	replace(`--listen[ =]\S+`, "--listen 0")
	replace(`[\w.-]+:\d+|\b6262\b`, r.address)
	replace(`pid=\d+`, fmt.Sprint("pid=", r.servedPID))
	replace(`seconds=\d+`, "seconds=1")
	replace(`--since \d\w*`, "--since 0s")
	replace(`^go tool pprof`, r.pprof)

	status, want := 0, ""
	switch command := strings.Fields(documented)[1]; {
	case command == "run":
		replace(` -- .*`, " --force -- "+program("service"))
		want = "out of memory in service"
	case command == "attach" && mayTrace() == nil:
		target := r.startService(program("service"))
		defer target.exit()
		replace(` --duration \S+`, "")
		replace(`\bPID$`, fmt.Sprint("--force --duration 0.1s ", target.pid))
		want = "attached to service"
	case command == "attach" || command == "agent":
		// The agent would probe the whole machine. With --help, the flags are still checked.
		replace(`^vramprof \w+`, "$0 --help")
		want = "Usage:"
	case command == "fit":
		for _, batch := range groups(` (\d+)=`, line) {
			size, err := strconv.Atoi(batch)
			must(r.t, err)
			replace(` `+batch+`=\S+`, " "+r.recordBatch(0, size, "plain"))
		}
		want = "the largest batch is"
	case command == "check":
		status, want = 1, "FAIL: leak"
	case strings.Contains(line, "-http="):
		replace(`-http=\S+`, "-no_browser -http=localhost:")
		p := r.spawn(r.command("sh", "-c", "exec "+line))
		p.awaitStderr("Serving web UI")
		p.signal(syscall.SIGKILL)
		return
	}
	cmd := r.command("sh", "-c", "exec "+line)
	cmd.Stdin = strings.NewReader(sampleOrders)
	p := r.spawn(cmd)
	if got, output := p.exit(), p.stdout()+p.stderr(); got != status || !strings.Contains(output, want) {
		r.t.Errorf("%s\nran as %s\nand gave the status %d, want %d and %q:\n%s", documented, line, got, status, want, output)
	}
}
