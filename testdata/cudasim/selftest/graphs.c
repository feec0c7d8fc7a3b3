// Tests of stream capture and graphs.
#include "selftest.h"

static void test_capture(void) {
    void *kept, *temporary;
    cudaStream_t origin, side;
    cudaEvent_t event;
    cudaGraph_t graph;
    cudaGraphExec_t once, repeated;
    OK(cudaStreamCreate(&origin));
    OK(cudaStreamCreate(&side));
    OK(cudaEventCreate(&event));
    OK(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
    OK(cudaMallocAsync(&kept, 2 * MIB, origin));
    OK(cudaEventRecord(event, origin));
    OK(cudaStreamWaitEvent(side, event, 0));
    OK(cudaMallocAsync(&temporary, 4 * MIB, side));
    OK(cudaFreeAsync(temporary, side));
    OK(cudaEventRecord(event, side));
    OK(cudaStreamWaitEvent(origin, event, 0));
    OK(cudaStreamEndCapture(origin, &graph));
    EQUAL(cudasim_count_of(0, CUDASIM_ALL_KINDS).allocated_objects, 0);
    EQUAL(cudaFree(kept), cudaErrorInvalidValue);

    OK(cudaGraphInstantiate(&once, graph, 0));
    OK(cudaGraphLaunch(once, side));
    EQUAL(live(0), 2 * MIB);
    EQUAL(cudaGraphLaunch(once, side), cudaErrorInvalidValue);
    OK(cudaGraphExecDestroy(once));
    OK(cudaGraphInstantiate(&repeated, graph, cudaGraphInstantiateFlagAutoFreeOnLaunch));
    OK(cudaGraphLaunch(repeated, side));
    OK(cudaGraphExecDestroy(repeated));
    OK(cudaGraphDestroy(graph));
    EQUAL(live(0), 2 * MIB);
    OK(cudaFree(kept));
    OK(cudaDeviceSynchronize());
    EQUAL(beyond_context(0), 6 * MIB);
    OK(cudaDeviceGraphMemTrim(0));
    EQUAL(beyond_context(0), 0);
}

static void test_capture_errors(void) {
    void *pointer;
    cudaGraph_t graph;
    cudaStream_t side;
    cudaEvent_t event;
    EQUAL(cudaStreamBeginCapture(NULL, cudaStreamCaptureModeGlobal),
          cudaErrorStreamCaptureUnsupported);
    OK(cudaStreamBeginCapture_ptsz(NULL, cudaStreamCaptureModeGlobal));
    EQUAL(cudaMalloc(&pointer, 1), cudaErrorStreamCaptureUnsupported);
    EQUAL(cudaStreamEndCapture(cudaStreamPerThread, &graph), cudaErrorStreamCaptureInvalidated);

    OK(cudaStreamCreate(&side));
    OK(cudaEventCreate(&event));
    OK(cudaStreamBeginCapture_ptsz(NULL, cudaStreamCaptureModeRelaxed));
    OK(cudaMalloc(&pointer, 1));
    OK(cudaEventRecord_ptsz(event, NULL));
    OK(cudaStreamWaitEvent(side, event, 0));
    OK(cudaMallocAsync(&pointer, MIB, side));
    EQUAL(cudaStreamEndCapture_ptsz(NULL, &graph), cudaErrorStreamCaptureUnjoined);
    EQUAL(live(0), 1);
}

static void test_graph_nodes(void) {
    cudaGraph_t graph;
    cudaGraphNode_t node;
    cudaGraphExec_t executable;
    struct cudaMemAllocNodeParams params = {
        .poolProps = {.allocType = cudaMemAllocationTypePinned,
                      .location = {cudaMemLocationTypeDevice, 1}},
        .bytesize = MIB};
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphAddMemAllocNode(&node, graph, NULL, 0, &params));
    OK(cudaGraphAddMemFreeNode(&node, graph, &node, 1, params.dptr));
    OK(cudaGraphInstantiate(&executable, graph, 0));
    OK(cudaGraphLaunch(executable, NULL));
    OK(cudaGraphLaunch(executable, NULL));
    EQUAL(cudasim_count_of(1, CUDASIM_ASYNC).allocated_bytes, 2 * MIB);
    EQUAL(live(1), 0);
}

const struct test graphs_tests[] = {
    TEST(capture),
    TEST(capture_errors),
    TEST(graph_nodes),
    {NULL, NULL},
};
