package calls

// Signatures that recur in both layers.
var (
	outAndSize = Operands{Address: out(0), Size: Arg(1)}
	address    = Operands{Address: Arg(0)}
	handle     = Operands{Handle: Arg(0)}
	newHandle  = Operands{Handle: out(0)}
	stream     = Operands{Stream: Arg(0)}
	device     = Operands{Device: IntArg(0)}

	pitched    = Operands{Address: out(0), Size: out(1), Width: Arg(2), Height: Arg(3)}
	async      = Operands{Address: out(0), Size: Arg(1), Stream: Arg(2)}
	fromPool   = Operands{Address: out(0), Size: Arg(1), Handle: Arg(2), Stream: Arg(3)}
	asyncFree  = Operands{Address: Arg(0), Stream: Arg(1)}
	registered = Operands{Address: Arg(0), Size: Arg(1)}
	onDevice   = Operands{Handle: out(0), Device: IntArg(1)}
	poolProps  = Operands{Handle: out(0), Flags: intAt(1, 0), Location: intAt(1, 8), Device: intAt(1, 12)}
	poolAt     = Operands{Handle: out(0), Location: intAt(1, 0), Device: intAt(1, 4), Flags: IntArg(2)}
	ipcHandle  = ByValue{Param: 1, Bytes: 64}
)

// isAllocNode tests a node's type for CU_GRAPH_NODE_TYPE_MEM_ALLOC.
var isAllocNode = Condition{Field: Flags, Mask: 1<<32 - 1, Value: 10}

// The unsuffixed cuMemAlloc, cuMemFree, cuMemAllocPitch, cuMemAllocHost and
// cuArrayCreate take 32-bit sizes and pointers, and no 64-bit program calls them.
var driverRows = []Hook{
	{Symbol: "cuMemAlloc_v2", Op: Alloc, Operands: outAndSize},
	{Symbol: "cuMemAllocPitch_v2", Op: Alloc, Shape: Pitched, Operands: pitched},
	{Symbol: "cuMemAllocManaged", Op: Alloc, Shape: Managed, Operands: outAndSize},
	{Symbol: "cuMemAllocAsync cuMemAllocAsync_ptsz", Op: Alloc, Shape: Async, Operands: async},
	{Symbol: "cuMemAllocFromPoolAsync cuMemAllocFromPoolAsync_ptsz", Op: Alloc, Shape: Async, Operands: fromPool},
	{Symbol: "cuMemHostAlloc cuMemAllocHost_v2", Op: Alloc, Shape: Pinned, Operands: outAndSize},
	{Symbol: "cuMemHostRegister cuMemHostRegister_v2", Op: Alloc, Shape: Pinned, Operands: registered},
	{Symbol: "cuArrayCreate_v2", Op: Alloc, Shape: DriverArray, Operands: Operands{
		Address: out(0), Width: At(1, 0), Height: At(1, 8), Format: intAt(1, 16), Channels: intAt(1, 20)}},
	{Symbol: "cuArray3DCreate_v2", Op: Alloc, Shape: DriverArray, Operands: Operands{
		Address: out(0), Width: At(1, 0), Height: At(1, 8), Depth: At(1, 16),
		Format: intAt(1, 24), Channels: intAt(1, 28), Flags: intAt(1, 32)}},
	{Symbol: "cuMipmappedArrayCreate", Op: Alloc, Shape: DriverArray, Operands: Operands{
		Address: out(0), Width: At(1, 0), Height: At(1, 8), Depth: At(1, 16),
		Format: intAt(1, 24), Channels: intAt(1, 28), Flags: intAt(1, 32), Levels: IntArg(2)}},
	{Symbol: "cuIpcOpenMemHandle cuIpcOpenMemHandle_v2", Op: Import, ByValue: ipcHandle, Operands: Operands{Address: out(0)}},
	{Symbol: "cuMemPoolImportPointer", Op: Import, Operands: Operands{Address: out(0)}},
	{Symbol: "cuExternalMemoryGetMappedBuffer cuExternalMemoryGetMappedMipmappedArray", Op: MapExternal, Operands: Operands{Address: out(0)}},
	{Symbol: "cuMemFree_v2 cuMemFreeHost cuMemHostUnregister cuArrayDestroy cuMipmappedArrayDestroy cuIpcCloseMemHandle",
		Op: Free, Operands: address},
	{Symbol: "cuMemFreeAsync cuMemFreeAsync_ptsz", Op: Free, Shape: Async, Operands: asyncFree},

	{Symbol: "cuMemCreate", Op: CreateHandle, Operands: Operands{
		Handle: out(0), Size: Arg(1), Location: intAt(2, 8), Device: intAt(2, 12)}},
	{Symbol: "cuMemMap", Op: MapHandle, Operands: Operands{Address: Arg(0), Size: Arg(1), Handle: Arg(3)}},
	{Symbol: "cuMemUnmap", Op: Unmap, Operands: Operands{Address: Arg(0), Size: Arg(1)}},
	{Symbol: "cuMemAddressFree", Op: Unreserve, Operands: Operands{Address: Arg(0), Size: Arg(1)}},
	{Symbol: "cuMemRetainAllocationHandle", Op: RetainHandle, Operands: Operands{Handle: out(0), Address: Arg(1)}},
	{Symbol: "cuMemExportToShareableHandle", Op: ExportHandle, Operands: Operands{
		Address: intAt(0, 0), Handle: Arg(1), Flags: IntArg(2)}},
	{Symbol: "cuMemImportFromShareableHandle", Op: ImportHandle, Operands: Operands{
		Handle: out(0), Address: IntArg(1), Flags: IntArg(2)}},
	{Symbol: "cuMemRelease", Op: ReleaseHandle, Operands: handle},
	{Symbol: "cuMulticastBindMem cuMemMapArrayAsync cuMemMapArrayAsync_ptsz", Op: BindHandle},
	{Symbol: "cuMulticastBindAddr cuMulticastBindAddr_v2 cuLogicalEndpointBindAddr", Op: BindHandle},
	{Symbol: "cuMulticastBindMem_v2 cuLogicalEndpointBindMem", Op: BindHandle, Params: 7},

	{Symbol: "cuInit", Op: Init},
	{Symbol: "cuCtxCreate cuCtxCreate_v2", Op: CreateContext, Operands: Operands{Handle: out(0), Device: IntArg(2)}},
	{Symbol: "cuCtxCreate_v3", Op: CreateContext, Operands: Operands{Handle: out(0), Device: IntArg(4)}},
	{Symbol: "cuCtxCreate_v4", Op: CreateContext, Operands: Operands{Handle: out(0), Device: IntArg(3)}},
	{Symbol: "cuCtxAttach", Op: AttachContext, Operands: Operands{Handle: out(0)}},
	{Symbol: "cuCtxDetach", Op: DetachContext, Operands: handle},
	{Symbol: "cuCtxDestroy cuCtxDestroy_v2", Op: DestroyContext, Operands: handle},
	{Symbol: "cuCtxSetCurrent", Op: SetContext, Operands: handle},
	{Symbol: "cuCtxPushCurrent cuCtxPushCurrent_v2", Op: PushContext, Operands: handle},
	{Symbol: "cuCtxPopCurrent cuCtxPopCurrent_v2", Op: PopContext},
	{Symbol: "cuDevicePrimaryCtxRetain", Op: RetainPrimary, Operands: onDevice},
	{Symbol: "cuDevicePrimaryCtxRelease cuDevicePrimaryCtxRelease_v2", Op: ReleasePrimary, Operands: device},
	{Symbol: "cuDevicePrimaryCtxReset cuDevicePrimaryCtxReset_v2", Op: ResetPrimary, Operands: device},
	{Symbol: "cuGreenCtxCreate", Op: CreateGreen, Operands: Operands{Handle: out(0), Device: IntArg(2)}},
	{Symbol: "cuGreenCtxDestroy", Op: DestroyGreen, Operands: handle},
	{Symbol: "cuCtxFromGreenCtx", Op: ConvertGreen, Operands: Operands{Address: out(0), Handle: Arg(1)}},
	{Symbol: "cuDeviceGetUuid cuDeviceGetUuid_v2", Op: IdentifyDevice, Operands: Operands{
		UUIDLow: At(0, 0), UUIDHigh: At(0, 8), Device: IntArg(1)}},

	{Symbol: "cuMemPoolCreate", Op: CreatePool, Operands: poolProps},
	{Symbol: "cuDeviceGetDefaultMemPool", Op: NamePool, Operands: onDevice},
	{Symbol: "cuDeviceGetMemPool", Op: CurrentPool, Operands: onDevice},
	{Symbol: "cuDeviceSetMemPool", Op: UsePool, Operands: Operands{Device: IntArg(0), Handle: Arg(1)}},
	{Symbol: "cuMemSetMemPool", Op: UsePool, Operands: Operands{
		Location: intAt(0, 0), Device: intAt(0, 4), Flags: IntArg(1), Handle: Arg(2)}},
	{Symbol: "cuMemPoolSetAttribute", Op: SetPoolAttribute, Operands: Operands{Handle: Arg(0), Flags: IntArg(1), Size: out(2)}},
	{Symbol: "cuMemPoolTrimTo", Op: TrimPool, Operands: Operands{Handle: Arg(0), Size: Arg(1)}},
	{Symbol: "cuMemPoolDestroy", Op: DestroyPool, Operands: handle},
	{Symbol: "cuMemGetDefaultMemPool cuMemGetMemPool", Op: NamePool, Operands: poolAt},
	{Symbol: "cuStreamCreate cuStreamCreateWithPriority", Op: CreateStream, Operands: Operands{Stream: out(0)}},
	{Symbol: "cuGreenCtxStreamCreate", Op: CreateStream, Operands: Operands{Stream: out(0), Handle: Arg(1)}},
	// cuStreamBeginCaptureToCig needs no row, because CUDA refuses async allocations during such a capture.
	{Symbol: "cuStreamBeginCapture cuStreamBeginCapture_ptsz cuStreamBeginCapture_v2 cuStreamBeginCapture_v2_ptsz " +
		"cuStreamBeginCaptureToGraph cuStreamBeginCaptureToGraph_ptsz", Op: BeginCapture, Operands: stream},
	{Symbol: "cuStreamBeginRecaptureToGraph cuStreamBeginRecaptureToGraph_ptsz", Op: BeginCapture, Operands: stream},
	{Symbol: "cuStreamEndCapture cuStreamEndCapture_ptsz", Op: EndCapture, Operands: Operands{Stream: Arg(0), Handle: out(1)}},
	{Symbol: "cuEventRecord cuEventRecord_ptsz cuEventRecordWithFlags cuEventRecordWithFlags_ptsz",
		Op: RecordEvent, Operands: Operands{Handle: Arg(0), Stream: Arg(1)}},
	{Symbol: "cuStreamWaitEvent cuStreamWaitEvent_ptsz", Op: WaitEvent, Operands: Operands{Stream: Arg(0), Handle: Arg(1)}},
	{Symbol: "cuGraphAddMemAllocNode", Op: AddAllocNode},
	{Symbol: "cuGraphAddNode", Op: AddAllocNode, Operands: Operands{Flags: intAt(4, 0)}, ReportIf: isAllocNode},
	{Symbol: "cuGraphAddNode_v2 cuGraphAddNode_v3", Op: AddAllocNode, Operands: Operands{Flags: intAt(5, 0)}, ReportIf: isAllocNode},

	{Symbol: "cuModuleLoad cuModuleLoadData cuModuleLoadDataEx cuModuleLoadFatBinary", Op: LoadModule, Operands: newHandle},
	{Symbol: "cuLibraryLoadData cuLibraryLoadFromFile", Op: LoadLibrary, Operands: newHandle, Params: 8},
	{Symbol: "cuModuleUnload cuLibraryUnload", Op: UnloadModule, Operands: handle},
	{Symbol: "cuGraphCreate cuGraphClone cuGraphInstantiate cuGraphInstantiate_v2 cuGraphInstantiateWithFlags " +
		"cuGraphInstantiateWithParams cuGraphInstantiateWithParams_ptsz", Op: CreateGraph, Operands: newHandle},
	{Symbol: "cuGraphDestroy cuGraphExecDestroy", Op: DestroyGraph, Operands: handle},
}

var runtimeRows = []Hook{
	{Symbol: "cudaMalloc", Op: Alloc, Operands: outAndSize},
	{Symbol: "cudaMallocPitch", Op: Alloc, Shape: Pitched, Operands: pitched},
	{Symbol: "cudaMalloc3D", Op: Alloc, Shape: Pitched, ByValue: ByValue{Param: 1, Bytes: 24}, Operands: Operands{
		Address: At(0, 0), Size: At(0, 8), Width: Member(1, 0), Height: Member(1, 8), Depth: Member(1, 16)}},
	{Symbol: "cudaMallocManaged", Op: Alloc, Shape: Managed, Operands: outAndSize},
	{Symbol: "cudaMallocAsync cudaMallocAsync_ptsz", Op: Alloc, Shape: Async, Operands: async},
	{Symbol: "cudaMallocFromPoolAsync cudaMallocFromPoolAsync_ptsz", Op: Alloc, Shape: Async, Operands: fromPool},
	{Symbol: "cudaHostAlloc cudaMallocHost", Op: Alloc, Shape: Pinned, Operands: outAndSize},
	{Symbol: "cudaHostRegister", Op: Alloc, Shape: Pinned, Operands: registered},
	{Symbol: "cudaMallocArray", Op: Alloc, Shape: RuntimeArray, Operands: Operands{
		Address: out(0), Format: At(1, 0), Channels: At(1, 8), Width: Arg(2), Height: Arg(3), Flags: IntArg(4)}},
	{Symbol: "cudaMalloc3DArray", Op: Alloc, Shape: RuntimeArray, ByValue: ByValue{Param: 2, Bytes: 24}, Operands: Operands{
		Address: out(0), Format: At(1, 0), Channels: At(1, 8),
		Width: Member(2, 0), Height: Member(2, 8), Depth: Member(2, 16), Flags: IntArg(3)}},
	{Symbol: "cudaMallocMipmappedArray", Op: Alloc, Shape: RuntimeArray, ByValue: ByValue{Param: 2, Bytes: 24}, Operands: Operands{
		Address: out(0), Format: At(1, 0), Channels: At(1, 8),
		Width: Member(2, 0), Height: Member(2, 8), Depth: Member(2, 16), Levels: IntArg(3), Flags: IntArg(4)}},
	{Symbol: "cudaIpcOpenMemHandle", Op: Import, ByValue: ipcHandle, Operands: Operands{Address: out(0)}},
	{Symbol: "cudaMemPoolImportPointer", Op: Import, Operands: Operands{Address: out(0)}},
	{Symbol: "cudaFree cudaFreeHost cudaHostUnregister cudaFreeArray cudaFreeMipmappedArray cudaIpcCloseMemHandle",
		Op: Free, Operands: address},
	{Symbol: "cudaFreeAsync cudaFreeAsync_ptsz", Op: Free, Shape: Async, Operands: asyncFree},

	{Symbol: "cudaSetDevice", Op: SetDevice, Operands: device},
	{Symbol: "cudaDeviceReset cudaThreadExit", Op: ResetPrimary},

	{Symbol: "cudaMemPoolCreate", Op: CreatePool, Operands: poolProps},
	{Symbol: "cudaDeviceGetDefaultMemPool", Op: NamePool, Operands: onDevice},
	{Symbol: "cudaDeviceGetMemPool", Op: CurrentPool, Operands: onDevice},
	{Symbol: "cudaMemGetDefaultMemPool cudaMemGetMemPool", Op: NamePool, Operands: poolAt},
	{Symbol: "cudaStreamCreate cudaStreamCreateWithFlags cudaStreamCreateWithPriority",
		Op: CreateStream, Operands: Operands{Stream: out(0)}},
	{Symbol: "cudaStreamBeginCapture cudaStreamBeginCapture_ptsz cudaStreamBeginCaptureToGraph cudaStreamBeginCaptureToGraph_ptsz",
		Op: BeginCapture, Operands: stream},
	{Symbol: "cudaStreamEndCapture cudaStreamEndCapture_ptsz", Op: EndCapture, Operands: Operands{Stream: Arg(0), Handle: out(1)}},
}
