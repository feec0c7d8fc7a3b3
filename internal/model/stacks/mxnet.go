package stacks

import (
	"slices"
	"strings"
)

// mxnetInvoker is the script that the function of each of MXNet's ops calls.
const mxnetInvoker = "/mxnet/_ctypes/ndarray.py"

// withMXNetOps gives the function of an op, such as mx.nd.dot, the file of the script that it calls, and leaves that call out.
// MXNet compiles those functions from text. So their file is that of `python -c`, and they would pass for the user's own code.
func (p *presenter) withMXNetOps(whole []*traits) []*traits {
	isPython := func(t *traits) bool { return t.Language == Python }
	inner := slices.IndexFunc(whole, isPython)
	if inner < 0 || !strings.HasSuffix(whole[inner].Frames[0].File, mxnetInvoker) {
		return whole
	}
	outer := inner + 1 + slices.IndexFunc(whole[inner+1:], isPython)
	op := whole[outer].Location
	if op.Frames[0].File != "<string>" {
		return whole
	}
	if p.mxnetOps[op] == nil {
		p.mxnetOps[op] = &Location{Language: Python, Frames: []Frame{{Function: op.Frames[0].Function, File: whole[inner].Frames[0].File}}}
	}
	return slices.Concat(whole[:inner], whole[inner+1:outer], []*traits{p.traitsOf(p.mxnetOps[op])}, whole[outer+1:])
}
