package cpython

// layouts has each minor version. The larger offsets depend on the architecture,
// because they come after C library types such as pthread_mutex_t.
var layouts = map[int]*Layout{
	9: {
		Minor: 9,
		Offsets: Offsets{
			Finalizing: 16, Interpreters: 32, Threads: 8, ThreadsMade: 3496,
			ThreadID: 176, Frame: 24,
			Caller: 24, Code: 32, Instruction: 104,
			Name: 112, File: 104, FirstLine: 40, LineTable: 120, CodeSize: 176,
			ASCIIText: 48, WideText: 72,
		},
		Grouping: OneFrame, line: lineFromIncrements, indexBytes: 1,
	},
	10: {
		Minor: 10,
		Offsets: Offsets{
			Finalizing: 16, Interpreters: 32, Threads: 8, ThreadsMade: 3448,
			ThreadID: 176, Frame: 24, CFrame: 48, PreviousCFrame: 8,
			Caller: 24, Code: 32, Instruction: 96,
			Name: 112, File: 104, FirstLine: 40, LineTable: 120, CodeSize: 176,
			ASCIIText: 48, WideText: 72,
		},
		Grouping: OneFrame, line: lineFromRanges, indexBytes: 2,
	},
	11: {
		Minor: 11,
		Offsets: Offsets{
			Finalizing: 24, Interpreters: 40, Threads: 16, ThreadsMade: 8,
			ThreadID: 152, Frame: 8, CFrame: 56, PreviousCFrame: 16,
			Caller: 48, Code: 32, Instruction: 56, Entry: 68,
			Name: 120, QualifiedName: 128, File: 112, FirstLine: 72, LineTable: 136, FirstTraceable: 168, CodeSize: 184,
			ASCIIText: 48, WideText: 72,
		},
		Grouping: MarkedLast, line: lineFromLocations,
	},
	12: {
		Minor: 12,
		Offsets: Offsets{
			Finalizing: 24, Interpreters: 40, Threads: 72, ThreadsMade: 64,
			ThreadID: 136, Frame: 0, CFrame: 56, PreviousCFrame: 8,
			Caller: 8, Instruction: 56, Entry: 70,
			Name: 120, QualifiedName: 128, File: 112, FirstLine: 68, LineTable: 136, FirstTraceable: 176, CodeSize: 192,
			CodeVersion: 92, ASCIIText: 40, WideText: 56,
		},
		Grouping: EntryFrame, line: lineFromLocations,
	},
	13: {
		Minor: 13,
		Offsets: Offsets{
			Finalizing: 608, Interpreters: 632, NextInterpreter: 7264, Threads: 7344, ThreadsMade: 7336,
			ThreadID: 152, Frame: 72,
			Caller: 8, Instruction: 56, Entry: 70,
			Name: 120, QualifiedName: 128, File: 112, FirstLine: 68, LineTable: 136, FirstTraceable: 184, CodeSize: 200,
			CodeVersion: 92, ASCIIText: 40, WideText: 56,
		},
		Grouping: EntryFrame, line: lineFromLocations,
		debugOffsets: &debugOffsets{
			Interpreters: 40, NextInterpreter: 64, Threads: 72, Frame: 184, ThreadID: 192,
			Caller: 232, Code: 240, Instruction: 248, Entry: 264,
			Name: 288, File: 280, FirstLine: 312, LineTable: 304, CodeSize: 344,
		},
	},
	14: {
		Minor: 14,
		Offsets: Offsets{
			Finalizing: 784, Interpreters: 808, NextInterpreter: 7272, Threads: 7344, ThreadsMade: 7336,
			ThreadID: 152, Frame: 72,
			Caller: 8, Instruction: 56, Entry: 74,
			Name: 120, QualifiedName: 128, File: 112, FirstLine: 68, LineTable: 136, FirstTraceable: 192, CodeSize: 208,
			CodeVersion: 92, ASCIIText: 40, WideText: 56,
		},
		Grouping: EntryFrame, line: lineFromLocations,
		debugOffsets: &debugOffsets{
			Interpreters: 40, NextInterpreter: 64, Threads: 72, Frame: 208, ThreadID: 216,
			Caller: 256, Code: 264, Instruction: 272, Entry: 288,
			Name: 328, File: 320, FirstLine: 352, LineTable: 344, CodeSize: 384,
		},
	},
	15: {
		Minor: 15,
		Offsets: Offsets{
			Finalizing: 912, Interpreters: 936, NextInterpreter: 7264, Threads: 7336, ThreadsMade: 7328,
			ThreadID: 176, Frame: 72,
			Caller: 8, Instruction: 56, Entry: 74,
			Name: 120, QualifiedName: 128, File: 112, FirstLine: 68, LineTable: 136, FirstTraceable: 192, CodeSize: 208,
			CodeVersion: 92, ASCIIText: 40, WideText: 56,
		},
		Grouping: EntryFrame, line: lineFromLocations,
		debugOffsets: &debugOffsets{
			Interpreters: 40, NextInterpreter: 64, Threads: 72, Frame: 208, ThreadID: 240,
			Caller: 320, Code: 328, Instruction: 336, Entry: 352,
			Name: 392, File: 384, FirstLine: 416, LineTable: 408, CodeSize: 448,
		},
	},
}
