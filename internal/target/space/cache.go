package space

import (
	"os"
	"slices"
	"sync"
)

// cache has every module whose file is open, so that processes can share them.
// Its lock also guards the counts of users.
var cache = struct {
	sync.Mutex
	byFile map[fileID]*Module
	// byMapping finds a file that has been deleted since a parent process mapped it.
	byMapping map[mappedID]*Module
	roots     map[fileID]*root
	// unused has the last few modules that lost their last user, oldest first.
	// The next command of a script often maps the same files.
	unused []*Module
}{byFile: map[fileID]*Module{}, byMapping: map[mappedID]*Module{}, roots: map[fileID]*root{}}

// root is the root folder of another mount namespace. Many modules share it.
type root struct {
	folder *os.File // nil for our own root
	id     fileID
	users  int
}

// Retain keeps the module's file readable until Release is called. The module must have a user already.
func (m *Module) Retain() {
	cache.Lock()
	defer cache.Unlock()
	m.retainLocked()
}

// retainLocked returns false if the module is nil, or its file has been closed.
func (m *Module) retainLocked() bool {
	if m == nil || m.File == nil {
		return m != nil
	}
	if cache.byFile[m.File.id] != m {
		return false
	}
	if m.users++; m.users == 1 {
		cache.unused = slices.DeleteFunc(cache.unused, func(other *Module) bool { return other == m })
	}
	return true
}

// Release undoes one Retain or OpenModule.
func (m *Module) Release() {
	cache.Lock()
	if m.users--; m.users == 0 && m.File != nil {
		cache.unused = append(cache.unused, m)
	}
	unlockAndClose(maxSpare() / 4)
}

// CloseUnused closes the few files that were kept open although they have no user.
func CloseUnused() {
	cache.Lock()
	unlockAndClose(0)
}

// unlockAndClose closes all but the newest unused modules. It unlocks the cache
// first, because closing a file can block on a slow file system.
func unlockAndClose(keep int) {
	for len(cache.unused) > keep {
		m := cache.unused[0]
		cache.unused = slices.Delete(cache.unused, 0, 1)
		delete(cache.byFile, m.File.id)
		for _, id := range m.mappedAs {
			if cache.byMapping[id] == m {
				delete(cache.byMapping, id)
			}
		}
		defer m.File.close()
		if m.root.users--; m.root.users == 0 {
			delete(cache.roots, m.root.id)
			defer m.root.folder.Close()
		}
	}
	cache.Unlock()
}

// Refs is a list of retained modules that are released together. It is safe for
// concurrent use, and its zero value is empty.
type Refs struct{ modules []*Module }

// Add retains a module, and reports whether its file was still open.
func (r *Refs) Add(m *Module) bool {
	cache.Lock()
	defer cache.Unlock()
	isOpen := m.retainLocked()
	if isOpen {
		r.modules = append(r.modules, m)
	}
	return isOpen
}

// Release releases all the modules, and leaves the list empty.
func (r *Refs) Release() {
	for _, m := range r.take() {
		m.Release()
	}
}

func (r *Refs) take() (modules []*Module) {
	cache.Lock()
	defer cache.Unlock()
	modules, r.modules = r.modules, nil
	return modules
}
