package source

import (
	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/target/pyobject"
	"github.com/vramprof/vramprof/internal/target/space"
)

// SupplyPython serves a thread that does not know yet where the interpreter is, or that has found a new code
// object or module in a frame. They are read now, because they may be freed soon.
func (t *Tracee) SupplyPython(key, fingerprint, frame uint64) {
	// The objects cannot be trusted, and a fault in reading them must not end the recording.
	defer func() {
		if failure := recover(); failure != nil {
			t.Warn(t.began, warnings.MissingFrames.New("some Python frames or layers are missing: vramprof failed while it read them (%v)", failure))
		}
	}()
	switch {
	case key == wire.LayoutKey:
		target := t.Python.Locate(t.Space())
		t.layout = target.Layout
		library, autograd := t.findAutograd()
		t.rules.StoreLayout(t.PID, target, library, autograd)
	case t.layout == nil: // only a forged request comes before the layout
	case wire.IsModuleKey(key):
		answer := t.Modules.Name(pyobject.New(t.Memory, t.layout), frame)
		if answer.OthersRenamed {
			t.rules.ForgetModules(t.PID)
		}
		t.rules.StoreModule(t.PID, key, answer.Number, answer.Facts)
	default:
		t.supplyCode(key, fingerprint, frame)
	}
}

func (t *Tracee) supplyCode(key, fingerprint, frame uint64) {
	objects, address := pyobject.New(t.Memory, t.layout), wire.CodeAddress(key)
	var class string
	if t.layout.QualifiedName == 0 {
		class = objects.ClassOfMethod(frame)
	}
	number := t.Python.Learn(t.Memory, address, class, func(file string) string { return t.nameOfFile(objects, file) })
	var self pyobject.Variable
	if number != 0 {
		self = t.Modules.Learn(objects, frame, address, t.Python.Function(number))
	}
	t.rules.StoreCode(t.PID, key, fingerprint, number, self)
}

// findAutograd returns the loader's number for PyTorch's library and its layout, or zeros.
func (t *Tracee) findAutograd() (library uint64, layout space.Autograd) {
	if t.layout == nil || t.ArenasOnly {
		return 0, layout
	}
	for _, m := range t.Space().Mappings {
		if m.Module != nil && m.Module.Autograd() != nil {
			library, _ = ReadWord(t.Memory, m.Bias+m.Module.Autograd().NumberAt)
			return library, *m.Module.Autograd()
		}
	}
	return 0, layout
}
