//go:build frameworks

package e2e

import (
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/base/testenv"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/target/hooks"
)

// meanings has, for each field, NVIDIA's names for the parameters and members that may hold it.
var meanings = [calls.Fields]string{
	calls.Address:  `dptr|devPtr|pdptr|pp|p|ptr|ptr_out|pHost|addr|pHandle|array|mipmappedArray|hArray|hMipmappedArray|pitchedDevPtr\.ptr|shareableHandle|osHandle|mipmap|pContext`,
	calls.Size:     `bytesize|size|pitch|pPitch|pitchedDevPtr\.pitch|value|minBytesToKeep`,
	calls.Width:    `(?i)(\w+\.)?width(InBytes)?`,
	calls.Height:   `(?i)(\w+\.)?height`,
	calls.Depth:    `(?i)\w+\.depth`,
	calls.Levels:   `num(Mipmap)?Levels`,
	calls.Format:   `\w+\.Format|desc\.x\+desc\.y`,
	calls.Channels: `\w+\.NumChannels|desc\.z\+desc\.w`,
	calls.Flags:    `flags|\w+\.Flags|poolProps\.allocType|(nodeParams\.)?type|handleType|shHandleType|attr`,
	calls.Handle:   `handle|pctx|ctx|p?hCtx|greenCtx|pool|pool_out|memPool|hEvent|event|module|hmod|library|p?h?Graph(Clone|Exec)?`,
	calls.Stream:   `hStream|phStream|stream|pStream`,
	calls.Location: `(\w+\.)?location\.type`,
	calls.Device:   `dev|device|(\w+\.)?location\.id(\+.*\.deviceId\+.*\.localityDomainId)?`,
	calls.UUIDLow:  `uuid\.bytes\[0:8\]`,
	calls.UUIDHigh: `uuid\.bytes\[8:16\]`,
}

type parameter struct {
	name string
	dwarf.Type
}

// prototypes returns the parameters of the table's functions as the compiler
// lays them out. No one setting of the headers declares every form.
func prototypesIn(t *testing.T, include string) map[string][]parameter {
	t.Helper()
	all := map[string][]parameter{}
	for _, setting := range []string{"-D__CUDA_API_VERSION_INTERNAL", "-DCUDA_API_PER_THREAD_DEFAULT_STREAM", "-DPLAIN"} {
		cc := exec.Command(testenv.Tool(t, "cc"), "-E", "-P", "-w", setting, "-I", include, "-xc", "-")
		cc.Stdin = strings.NewReader("#include <cuda.h>\n#include <cuda_runtime_api.h>\n")
		headers, err := cc.Output()
		must(t, err)

		// Only a definition keeps its parameters' names in the debug information.
		source, defined := string(headers), map[string]bool{}
		for _, m := range regexp.MustCompile(`\b(cu\w+)\s*\(([^()]*)\)\s*;`).FindAllStringSubmatch(source, -1) {
			if !defined[m[1]] && slices.ContainsFunc(hooks.Table, func(h calls.Hook) bool { return h.Symbol == m[1] }) {
				defined[m[1]] = true
				source += fmt.Sprintf("void defined_%s(%s) {}\n", m[1], m[2])
			}
		}
		path := filepath.Join(t.TempDir(), "prototypes")
		must(t, os.WriteFile(path+".i", []byte(source), 0o644))
		must(t, execute(cc.Path, "-g", "-w", "-c", "-o", path+".o", path+".i"))
		readPrototypes(t, path+".o", all)
	}
	return all
}

func readPrototypes(t *testing.T, path string, into map[string][]parameter) {
	t.Helper()
	file, err := elf.Open(path)
	must(t, err)
	defer file.Close()
	data, err := file.DWARF()
	must(t, err)
	function := ""
	for reader := data.Reader(); ; {
		entry, err := reader.Next()
		must(t, err)
		if entry == nil {
			return
		}
		name, _ := entry.Val(dwarf.AttrName).(string)
		switch {
		case entry.Tag == dwarf.TagSubprogram:
			function = strings.TrimPrefix(name, "defined_")
			into[function] = []parameter{}
		case entry.Tag == dwarf.TagFormalParameter && name != "":
			typ, err := data.Type(entry.Val(dwarf.AttrType).(dwarf.Offset))
			must(t, err)
			into[function] = append(into[function], parameter{name, typ})
		}
	}
}

func underlying(typ dwarf.Type) dwarf.Type {
	switch typ := typ.(type) {
	case *dwarf.TypedefType:
		return underlying(typ.Type)
	case *dwarf.QualType:
		return underlying(typ.Type)
	}
	return typ
}

// membersIn names what lies in some bytes of a value. One that is only partly
// inside them is named with the part.
func membersIn(name string, typ dwarf.Type, from, to int64) (names []string) {
	structure, isStruct := underlying(typ).(*dwarf.StructType)
	switch {
	case to <= 0 || from >= typ.Size():
		return nil
	case isStruct:
		for _, f := range structure.Field {
			names = append(names, membersIn(strings.TrimSuffix(name+"."+f.Name, "."), f.Type, from-f.ByteOffset, to-f.ByteOffset)...)
		}
		return names
	case from > 0 || to < typ.Size():
		return []string{fmt.Sprintf("%s[%d:%d]", name, from, to)}
	}
	return []string{name}
}

// meaningOf returns NVIDIA's name for what an operand reads.
func meaningOf(o calls.Operand, parameters []parameter) string {
	if o.Param >= len(parameters) {
		return "no parameter"
	}
	p := parameters[o.Param]
	pointer, isPointer := underlying(p.Type).(*dwarf.PtrType)
	var target dwarf.Type
	if isPointer {
		target = underlying(pointer.Type)
	}
	_, untyped := target.(*dwarf.VoidType)
	opaque, _ := target.(*dwarf.StructType)
	// An address or a handle is a value, though C makes it a pointer.
	isValue := !isPointer || untyped || opaque != nil && opaque.Incomplete
	switch {
	case p.name == "shareableHandle" && o.Pointer || p.name == "osHandle" && !o.Pointer:
		// For a descriptor, these untyped pointers point to an int and hold one.
		p.Type = &dwarf.IntType{BasicType: dwarf.BasicType{CommonType: dwarf.CommonType{ByteSize: 4}}}
	case p.name == "value" && untyped && o.Pointer:
		// A pool's release threshold is 64 bits wide.
		p.Type = &dwarf.IntType{BasicType: dwarf.BasicType{CommonType: dwarf.CommonType{ByteSize: 8}}}
	case o.Pointer == isValue:
		return p.name + " at the wrong level of indirection"
	case o.Pointer:
		p.Type = target
	}
	end := int64(o.Offset + o.Bytes)
	if end > p.Size() {
		return "past the end of " + p.name
	}
	return strings.Join(membersIn(p.name, p.Type, int64(o.Offset), end), "+")
}

func TestRowsAgreeWithNVIDIAsHeaders(t *testing.T) {
	eachToolkit(t, func(t *testing.T, k toolkit, absent []string) { wantDeclared(t, k.include(), absent) })
}

// newestHeaders returns the folder of the newest headers. No driver comes with them.
func newestHeaders(t *testing.T) string {
	t.Helper()
	return filepath.Join(testenv.CondaEnv(t, "headers135"), "lib/python3.13/site-packages/nvidia/cu13/include")
}

func TestRowsAgreeWithNewestHeaders(t *testing.T) {
	t.Parallel()
	wantDeclared(t, newestHeaders(t), []string{"cudaThreadExit"})
}

// unhooked says why calls whose names suggest a row have none.
var unhooked = map[string]string{
	`cuMem(Alloc|AllocPitch|AllocHost|Free)|cuArray(3D)?Create`: "these are the 32-bit forms",
	`cuStreamBeginCaptureToCig`:                                 "async allocations are refused during it",
	`cuGraphAddMemFreeNode`:                                     "it frees only what a graph has allocated",
}

// With newer headers, this names the calls that the table lacks.
func TestNewestHeadersHaveNoForgottenCall(t *testing.T) {
	t.Parallel()
	header := contents(filepath.Join(newestHeaders(t), "cuda.h"))
	const families = `cu(Mem(Host)?(Alloc|Free|Create|Release|Map|Unmap)|\w*Array(3D)?(Create|Destroy)|\w*Bind(Mem|Addr)|` +
		`StreamBegin\w*apture|GraphAdd(Node|Mem(Alloc|Free))|(Green)?Ctx(Create|Destroy|From)|\w*StreamCreate|\w*SetMemPool|ExternalMemoryGet)\w*`
	found := regexp.MustCompile(`CUresult\s+CUDAAPI\s+(`+families+`)\s*\(`).FindAllStringSubmatch(header, -1)
	if len(found) < 50 {
		t.Fatalf("only %d declarations were found", len(found))
	}
	for _, m := range found {
		hooked := slices.ContainsFunc(hooks.Table, func(h calls.Hook) bool { return h.Symbol == m[1] })
		if !hooked && !matches(m[1], "^("+strings.Join(keys(unhooked), "|")+")$") {
			t.Errorf("%s has no row", m[1])
		}
	}
	wantMatches(t, "cuda.h", header, `allowed for CIG streams.*\n( \* +::\w+\n)* \* +::cuMemAllocAsync\n \* +::cuMemFreeAsync\n`)
}

func TestNewestHeadersHaveNoOtherLocationType(t *testing.T) {
	t.Parallel()
	var got []string
	header := contents(filepath.Join(newestHeaders(t), "cuda.h"))
	for _, m := range regexp.MustCompile(`(?m)^\s*CU_MEM_LOCATION_TYPE_(\w+)\s*= 0x(\w+),`).FindAllStringSubmatch(header, -1) {
		got = append(got, m[1]+"="+m[2])
	}
	want := []string{"INVALID=0", "NONE=0", "DEVICE=1", "HOST=2", "HOST_NUMA=3", "HOST_NUMA_CURRENT=4", "INVISIBLE=5", "DEVICE_LOCALITY_DOMAIN=6"}
	if !slices.Equal(got, want) {
		t.Errorf("the location types are %q, but internal/capture/decode/places.go was written for %q", got, want)
	}
}

func wantDeclared(t *testing.T, include string, absent []string) {
	t.Helper()
	prototypes := prototypesIn(t, include)
	for _, row := range hooks.Table {
		if row.Library != calls.Driver && row.Library != calls.Runtime || slices.Contains(absent, row.Symbol) {
			continue
		}
		parameters, declared := prototypes[row.Symbol]
		if !declared {
			// The oldest of these forms are exported, but declared only without the suffix.
			parameters, declared = prototypes[strings.TrimSuffix(row.Symbol, "_ptsz")]
		}
		if !declared {
			t.Errorf("the headers do not declare %s", row.Symbol)
			continue
		}
		wantOperands(t, row, parameters)
	}
}

func wantOperands(t *testing.T, row calls.Hook, parameters []parameter) {
	t.Helper()
	var byValue calls.ByValue
	for i, p := range parameters {
		if p.Size() > 8 {
			byValue = calls.ByValue{Param: i, Bytes: int(p.Size())}
		}
	}
	if row.ByValue != byValue {
		t.Errorf("%s: the structure passed by value is %+v, but the table has %+v", row.Symbol, byValue, row.ByValue)
	}
	// The shim copies the parameters that are on the stack. With too few, CUDA would read rubbish.
	const registers = 6
	if max(row.Params, registers) != max(len(parameters), registers) {
		t.Errorf("%s has %d parameters, but the table has %d", row.Symbol, len(parameters), row.Params)
	}
	for field, operand := range row.Operands {
		if !row.Has(calls.Field(field)) || operand.Param == calls.Result {
			continue
		}
		if got := meaningOf(operand, parameters); !matches(got, "^("+meanings[field]+")$") {
			t.Errorf("%s: %+v reads %q, want one of %s", row.Symbol, operand, got, meanings[field])
		}
	}
}
