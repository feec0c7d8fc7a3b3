package allocators

import (
	"regexp"

	"github.com/vramprof/vramprof/internal/model/calls"
)

// MXNet is its memory pool.
var MXNet = register(Descriptor{
	Name:             "MXNet",
	HiddenFunctions:  regexp.MustCompile(`^mxnet::(storage|StorageImpl)::`),
	OneBlockPerArena: true,
	Frameworks: []Framework{{
		Name: "MXNet", Packages: []string{"mxnet"}, Files: regexp.MustCompile(`/libmxnet\.so`),
		Schemes: [][]calls.Op{{calls.PoolTake, calls.PoolFree}},
		Stems:   []string{mxnetStorage, mxnetPools, mxnetEngine, mxnetBind, mxnetZeros},
		Variables: []Variable{
			{Name: "MXNET_GPU_MEM_POOL_TYPE", ReadAt: FirstArena},
			{Name: "MXNET_GPU_MEM_POOL_RESERVE", ReadAt: FirstArena},
		},
		Hooks: []calls.Hook{
			{
				// The profiler's OnFree comes too late: by then, another thread may have taken the block.
				Symbol: mxnetStorage + "4FreeENS_7Storage6HandleE " + mxnetStorage + "10DirectFreeENS_7Storage6HandleE",
				Op:     calls.PoolFree, ByValue: calls.ByValue{Param: 1, Bytes: 32}, ReportIf: mxnetOnGPU,
				Operands: calls.Operands{calls.Address: calls.Member(1, 0), calls.Device: calls.Member(1, 16)},
			},
			{
				// It gets the Handle of each new block, even if MXNet's profiler is off.
				Symbol: mxnetPools + "21DeviceStorageProfiler7OnAllocERKNS_7Storage6HandleE",
				Op:     calls.PoolTake, ReportIf: mxnetOnGPU, Proof: calls.Proof{Caller: mxnetStorage + "5AllocE"},
				Operands: calls.Operands{calls.Address: calls.At(1, 0), calls.Size: calls.At(1, 8), calls.Device: calls.At(1, 16)},
			},
			{
				// This comes before Push, so that an attach sees the start of every op that it sees in the queue.
				Symbol: mxnetEngine + "15ExecuteOprBlockENS_10RunContextEPNS0_8OprBlockE",
				Op:     calls.RunOp, ByValue: calls.ByValue{Param: 1, Bytes: 32}, Operands: calls.Operands{calls.Handle: calls.At(2, 8)},
			},
			{
				Symbol: mxnetEngine + "4PushEPNS0_3OprENS_7ContextEib",
				Op:     calls.QueueOp, StackIf: mxnetUsesCUDA, Operands: calls.Operands{calls.Handle: calls.Arg(1), calls.Device: calls.Arg(2)},
			},
			{
				// This is the overload that a Module uses. It has one more parameter, which is not read.
				Symbol: mxnetBind + "RKN4nnvm12IndexedGraphERKSt6vectorINS_6TShapeESaIS7_EERKS6_IiSaIiEESF_RKS6_INS_7ContextESaISG_EESK_SK_" +
					"RKS6_INS_9OpReqTypeESaISL_EERKSt13unordered_setISsSt4hashISsESt8equal_toISsESaISsEEPKNS_8ExecutorE" +
					"PSt13unordered_mapISsNS_7NDArrayESS_SU_SaISt4pairIKSsS13_EEEPS6_IS13_SaIS13_EES1C_S1C_",
				Op: calls.BindModel, Params: 14, Operands: calls.Operands{calls.Handle: calls.Arg(12), calls.Address: calls.Arg(13)},
			},
			{
				Symbol: mxnetZeros + "NS_18NDArrayStorageTypeERKNS_6TShapeERKNS_7ContextEiPSt6vectorINS_7NDArrayESaIS9_EE",
				Op:     calls.BindArray, Operands: calls.Operands{calls.Handle: calls.Arg(4)},
			},
			{Symbol: mxnetPools + "23GPUPooledStorageManager5AllocE", Partial: true, Op: calls.Grow},
			{Symbol: mxnetPools + "30GPUPooledRoundedStorageManager5AllocE", Partial: true, Op: calls.Grow},
			{Symbol: mxnetPools + "16GPUDeviceStorage5AllocE", Partial: true, Op: calls.Grow},
		},
	}},
})

const (
	mxnetStorage = "_ZN5mxnet11StorageImpl"
	mxnetPools   = "_ZN5mxnet7storage"
	mxnetEngine  = "_ZN5mxnet6engine14ThreadedEngine"
	mxnetBind    = "_ZN5mxnet4exec13GraphExecutor13InitArgumentsE"
	mxnetZeros   = "_ZN5mxnet6common16EmplaceBackZerosE"
)

// The low half of a Context is the type of its device: 1 is the CPU, 2 a GPU, 3 pinned memory and 5 shared memory.
var (
	mxnetOnGPU    = calls.Condition{Field: calls.Device, Mask: 1<<32 - 1, Value: 2}
	mxnetUsesCUDA = calls.Condition{Field: calls.Device, Mask: 2, Value: 2}
)
