package calls

const torchExecute = "_ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_"

// torchRows describe PyTorch's tensors, whichever allocator it uses. The functions that return a
// tensor take its address as parameter 0.
var torchRows = []Hook{
	// Newer versions have one more parameter.
	{Symbol: torchExecute + " " + torchExecute + "b", Op: Backward},
	{
		Symbol: "_ZN2at6detail13empty_genericEN3c108ArrayRefIlEEPNS1_9AllocatorENS1_14DispatchKeySetENS1_10ScalarTypeESt8optionalINS1_12MemoryFormatEE",
		Op:     MakeTensor, Operands: Operands{Address: Arg(1), Size: Arg(2), Format: IntArg(5)},
	},
	{
		Symbol: "_ZN2at6detail21empty_strided_genericEN3c108ArrayRefIlEES3_PNS1_9AllocatorENS1_14DispatchKeySetENS1_10ScalarTypeE",
		Op:     MakeTensor, Operands: Operands{Address: Arg(1), Size: Arg(2), Format: IntArg(7)}, Params: 8,
	},
	{
		Symbol: "_ZN2at6native12resize_cuda_ERKNS_6TensorEN3c108ArrayRefIlEESt8optionalINS4_12MemoryFormatEE",
		Op:     MakeTensor, Operands: Operands{Address: Arg(1), Size: Arg(2), Handle: At(0, 0)},
	},
}
