package decode

import (
	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/event"
)

// handlers has the function for each operation. It is called for a failed call only if always is set.
var handlers = [...]struct {
	handle func(*process, *thread, *wire.Call)
	always bool
}{
	calls.Alloc:         {(*process).alloc, true},
	calls.Import:        {handle: (*process).importMemory},
	calls.MapExternal:   {handle: forward(event.Import)},
	calls.Free:          {(*process).free, true},
	calls.CreateHandle:  {(*process).createHandle, true},
	calls.MapHandle:     {handle: forward(event.Map)},
	calls.Unmap:         {release(event.Unmap), true},
	calls.Unreserve:     {release(event.Unreserve), true},
	calls.RetainHandle:  {handle: forward(event.Retain)},
	calls.ExportHandle:  {handle: share(event.Export)},
	calls.ImportHandle:  {handle: share(event.Reimport)},
	calls.ReleaseHandle: {release(event.Release), true},
	calls.BindHandle:    {handle: (*process).bindHandle},

	calls.CreateContext:  {handle: (*process).createContext},
	calls.AttachContext:  {handle: (*process).attachContext},
	calls.DetachContext:  {handle: (*process).detachContext},
	calls.DestroyContext: {handle: (*process).destroyContext},
	calls.SetContext:     {handle: (*process).setContext},
	calls.PushContext:    {handle: (*process).pushContext},
	calls.PopContext:     {handle: (*process).popContext},
	calls.RetainPrimary:  {(*process).retainPrimary, true},
	calls.ReleasePrimary: {handle: (*process).releasePrimary},
	calls.ResetPrimary:   {handle: (*process).resetPrimary},
	calls.SetDevice:      {handle: (*process).setDevice},
	calls.IdentifyDevice: {handle: (*process).identifyDevice},

	calls.CreateGreen:  {handle: (*process).createGreen},
	calls.DestroyGreen: {handle: (*process).destroyGreen},
	calls.ConvertGreen: {handle: (*process).convertGreen},

	calls.LoadModule:   {handle: creates(event.Module, true)},
	calls.LoadLibrary:  {handle: creates(event.Module, false)},
	calls.UnloadModule: {handle: destroys(event.Module)},
	calls.CreateGraph:  {handle: creates(event.Graph, false)},
	calls.DestroyGraph: {handle: destroys(event.Graph)},

	calls.CreatePool:       {handle: (*process).createPool},
	calls.CurrentPool:      {handle: (*process).askCurrentPool},
	calls.UsePool:          {handle: (*process).usePool},
	calls.SetPoolAttribute: {handle: (*process).setPoolAttribute},
	calls.TrimPool:         {handle: (*process).trimPool},
	calls.DestroyPool:      {handle: (*process).destroyPool},
	calls.NamePool:         {handle: (*process).namePool},
	calls.CreateStream:     {handle: (*process).createStream},
	calls.BeginCapture:     {handle: (*process).beginCapture},
	calls.EndCapture:       {(*process).endCapture, true},
	calls.RecordEvent:      {handle: (*process).recordEvent},
	calls.WaitEvent:        {handle: (*process).waitEvent},
	calls.AddAllocNode:     {handle: (*process).addAllocNode},

	calls.ReportBlock: {handle: (*process).reportBlock},
	calls.TraceBlock:  {handle: (*process).traceBlock},
	calls.SeekChunk:   {handle: (*process).seekChunk},
	calls.TakeChunk:   {handle: (*process).takeChunk},
	calls.PoolAlloc:   {(*process).poolAlloc, true},
	calls.PoolTake:    {handle: (*process).poolTake},
	calls.PoolFree:    {handle: (*process).poolFree},
	calls.ReportOOM:   {handle: (*process).reportOOM},
	calls.ExpectTemp:  {handle: (*process).expectTemp},
	calls.Grow:        {handle: ignore},
	calls.GrowFor:     {handle: (*process).growFor},
	calls.EnterPool:   {handle: (*process).enterPool},
	calls.LeavePool:   {handle: (*process).leavePool},

	calls.QueueOp:   {handle: (*process).queueOp},
	calls.RunOp:     {handle: (*process).runOp},
	calls.BindModel: {handle: (*process).bindModel},
	calls.BindArray: {handle: (*process).bindArray},

	calls.Backward:   {handle: (*process).beginBackward},
	calls.MakeTensor: {handle: ignore},

	calls.PushRange: {handle: (*process).pushNVTX},
	calls.PopRange:  {handle: (*process).popNVTX},

	calls.Init:     {handle: ignore},
	calls.Load:     {handle: ignore},
	calls.Fork:     {handle: ignore},
	calls.Exec:     {handle: ignore},
	calls.Exit:     {handle: ignore},
	calls.Finalize: {(*process).finalize, true},

	calls.BeginExit: {handle: ignore},

	calls.HostAlloc:       {(*process).allocHost, true},
	calls.HostAllocAround: {(*process).allocHost, true},
	calls.HostNew:         {(*process).allocHost, true},
	calls.HostFree:        {(*process).freeHost, true},
	calls.HostMap:         {(*process).mapHost, true},
	calls.HostUnmap:       {(*process).unmapHost, true},
	calls.HostRemap:       {(*process).remapHost, true},
	calls.NewCell:         {(*process).newObject, true},
	calls.NewObject:       {(*process).newObject, true},
	calls.Collect:         {(*process).judgeObject, true},
}

func ignore(*process, *thread, *wire.Call) {}
