package doctor

import (
	"debug/elf"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/binary/prologue"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/target/hooks"
	"github.com/vramprof/vramprof/internal/target/space"
)

// frameworks checks those that are installed for an interpreter, and reports whether every trial passed.
func (r report) frameworks(python *installation, withTrial bool) (passed bool) {
	passed, installed := true, false
	var tracked []string
	for _, f := range allocators.Frameworks {
		var folders []string
		for _, module := range f.Packages {
			folders = append(folders, python.Folders[module]...)
		}
		if f.Schemes != nil && f.Packages != nil {
			tracked = append(tracked, f.Name)
		}
		modules := allocatorModules(f, folders)
		switch {
		case len(folders) > 0 && f.Schemes != nil:
			installed = true
			if r.framework(f, modules, folders[0]) && withTrial {
				passed = r.trial(python.Path, f.Name) && passed
			}
		case len(modules) > 0:
			r.line(limited, f.Name, "vramprof does not track its pool, so the whole pool will count as in use")
		}
		for _, module := range modules {
			module.Release()
		}
	}
	if !installed {
		r.line(limited, "frameworks", "this Python has none of %s; choose another interpreter with --python", strings.Join(tracked, ", "))
	}
	return passed
}

// framework reports whether a framework's files have hooks that can be used.
func (r report) framework(f *allocators.Framework, modules []*space.Module, folder string) bool {
	var found []hooks.Site
	var files []string
	for _, module := range modules {
		sites, _ := module.Sites()
		for _, site := range sites {
			if site.Hook().Library != f.Library {
				continue
			}
			if site.Hook().Op.DescribesArenas() {
				found = append(found, site)
				continue
			}
			if site.IsWatched() && f.OwnLibraries && !anyImports(modules, site.Hook().Symbol) {
				site.Flaw = hooks.FlawUnused // its hooks are in one file, and its allocator is in another
			}
			if found = append(found, site); !site.IsWatched() {
				continue
			}
			files = append(files, filepath.Base(module.Path))
			code, _ := module.Code(site, prologue.MaxFunctionBytes)
			if _, err := prologue.Plan(code); err != nil {
				r.line(limited, f.Name, "only eBPF can hook %s, since %v", site.Hook().Symbol, err)
			}
		}
	}
	if hooks.Scheme(f, found) == nil {
		r.line(limited, f.Name, "the build in %s is only for CPUs, or %s; profiles will show arenas and not the arrays in them",
			folder, hooks.FlawOf(found))
		return false
	}
	slices.Sort(files)
	message := fmt.Sprintf("arrays are tracked, with hooks in %s", strings.Join(slices.Compact(files), ", "))
	if !slices.ContainsFunc(found, func(s hooks.Site) bool { return s.Hook().Op.Grows() }) {
		message += "; an arena is recognized only at its first array, because the function that creates arenas has no symbol"
	}
	r.line(works, f.Name, "%s", message)
	if !hooks.SeesFailures(found) && !f.Allocator.Descriptor().OneBlockPerArena {
		r.line(limited, f.Name, "it has no out-of-memory hook that vramprof can use, so a failure inside its pool may be missed")
	}
	return true
}

func anyImports(modules []*space.Module, name string) bool {
	return slices.ContainsFunc(modules, func(m *space.Module) bool {
		file, err := elf.NewFile(m.File)
		if err != nil {
			return false
		}
		imports, _ := file.ImportedSymbols()
		return slices.ContainsFunc(imports, func(s elf.ImportedSymbol) bool { return s.Name == name })
	})
}

func allocatorModules(f *allocators.Framework, folders []string) []*space.Module {
	var modules []*space.Module
	for _, folder := range folders {
		_ = filepath.WalkDir(folder+"/", func(path string, entry fs.DirEntry, _ error) error {
			if entry != nil && entry.Name() == "include" {
				return fs.SkipDir
			}
			if f.Files.MatchString(path) {
				if module, err := space.OpenModule(path); err == nil {
					modules = append(modules, module)
				}
			}
			return nil
		})
	}
	return modules
}
