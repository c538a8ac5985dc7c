// An ordinary HIP program. Its argument names the part to run, which prints its results.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#define TRY(call)                                                              \
  if (hipError_t status = (call)) {                                            \
    printf("%s: %s\n", #call, hipGetErrorName(status));                        \
    exit(2);                                                                   \
  }

constexpr int kCount = 512, kBytes = kCount * sizeof(int);

struct Affine {
  char unused;
  long factor;
  int addend;
};

__device__ int launches = 100;
__constant__ int weights[4];
__managed__ int total = 7;

__global__ void apply(int *x, Affine map) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  x[i] = x[i] * map.factor + map.addend;
}

template <bool Synchronizes>
__global__ void reverse(int *x) {
  extern __shared__ int tile[];
  x += blockIdx.x * blockDim.x;
  tile[threadIdx.x] = x[threadIdx.x];
  if (Synchronizes)
    __syncthreads();
  x[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x]; // The race.
}

__global__ void weigh(const int *x) {
  atomicAdd(&total, x[threadIdx.x] * weights[threadIdx.x % 4]);
  if (threadIdx.x == 0)
    ++launches;
}

/// Returns the squares of 0 to 511, on the device.
int *makeInput() {
  std::vector<int> host(kCount);
  for (int i = 0; i < kCount; ++i)
    host[i] = i * i;
  int *x;
  TRY(hipMalloc(&x, kBytes));
  TRY(hipMemcpy(x, host.data(), kBytes, hipMemcpyHostToDevice));
  return x;
}

void print(const int *x) {
  std::vector<int> host(kCount);
  TRY(hipMemcpy(host.data(), x, kBytes, hipMemcpyDeviceToHost));
  for (int value : host)
    printf("%d ", value);
}

void launch() {
  int *x = makeInput();
  apply<<<4, 128>>>(x, {0, 3, 1});
  hipLaunchKernelGGL(reverse<true>, dim3(2), dim3(256), 1024, 0, x);
  Affine map = {0, -1, 5};
  void *arguments[] = {&x, &map};
  TRY(hipLaunchKernel((const void *)apply, dim3(8), dim3(64), arguments));
  TRY(hipGetLastError());
  print(x);
}

void variables() {
  int *x = makeInput(), some[] = {2, -3, 5}, count;
  TRY(hipMemcpyToSymbol(weights, some, sizeof some, sizeof(int)));
  total += 10;
  weigh<<<1, 128>>>(x);
  TRY(hipDeviceSynchronize());
  TRY(hipMemcpyFromSymbol(&count, launches, sizeof count));
  printf("%d %d %d ", total, count, hipMemcpyToSymbol(weights, some, sizeof some, 8));
  TRY(hipDeviceReset());
  TRY(hipMemcpyFromSymbol(&count, launches, sizeof count));
  printf("%d %d", count, hipFree(x));
}

void capture() {
  int *x = makeInput(), *scratch;
  hipStream_t stream, side;
  hipEvent_t event;
  hipGraph_t graph;
  hipGraphExec_t exec;
  TRY(hipStreamCreate(&stream));
  TRY(hipStreamCreate(&side));
  TRY(hipEventCreate(&event));
  TRY(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  TRY(hipMallocAsync((void **)&scratch, kBytes, stream));
  TRY(hipMemcpyAsync(scratch, x, kBytes, hipMemcpyDeviceToDevice, stream));
  TRY(hipEventRecord(event, stream));
  TRY(hipStreamWaitEvent(side, event, 0));
  apply<<<4, 128, 0, side>>>(scratch, {0, 2, 1});
  TRY(hipEventRecord(event, side));
  TRY(hipStreamWaitEvent(stream, event, 0));
  TRY(hipMemcpyAsync(x, scratch, kBytes, hipMemcpyDeviceToDevice, stream));
  TRY(hipFreeAsync(scratch, stream));
  int refusal = hipStreamSynchronize(stream);
  TRY(hipStreamEndCapture(stream, &graph));
  TRY(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
  TRY(hipGraphDestroy(graph));
  for (int i = 0; i < 3; ++i)
    TRY(hipGraphLaunch(exec, stream));
  TRY(hipGraphExecDestroy(exec));
  print(x);
  printf("%d %d", refusal, hipFree(scratch));
}

/// Nodes are added in the opposite order to that in which they must run.
void nodes() {
  int *x = makeInput(), calls = 0;
  hipGraph_t graph;
  hipGraphExec_t exec;
  hipGraphNode_t kernel, copy, fill, host;
  Affine map = {0, 3, 1};
  void *arguments[] = {&x, &map};
  hipKernelNodeParams call = {dim3(128), nullptr, (void *)apply, dim3(4), arguments, 0};
  hipMemsetParams fillRows = {x, 4, 2, 64, 9, 3};
  hipMemcpy3DParms copyRows = {};
  copyRows.srcPtr = copyRows.dstPtr = make_hipPitchedPtr(x, 64, 64, 32);
  copyRows.dstPos = make_hipPos(4, 10, 0);
  copyRows.extent = make_hipExtent(16, 2, 1);
  copyRows.kind = hipMemcpyDeviceToDevice;
  hipHostNodeParams count = {[](void *data) { ++*(int *)data; }, &calls};
  TRY(hipGraphCreate(&graph, 0));
  TRY(hipGraphAddKernelNode(&kernel, graph, nullptr, 0, &call));
  TRY(hipGraphAddMemcpyNode(&copy, graph, nullptr, 0, &copyRows));
  TRY(hipGraphAddMemsetNode(&fill, graph, nullptr, 0, &fillRows));
  TRY(hipGraphAddHostNode(&host, graph, &kernel, 1, &count));
  TRY(hipGraphAddDependencies(graph, &copy, &kernel, 1));
  TRY(hipGraphAddDependencies(graph, &fill, &copy, 1));
  TRY(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
  map.addend = 2;
  TRY(hipGraphLaunch(exec, 0));
  TRY(hipGraphExecKernelNodeSetParams(exec, kernel, &call));
  TRY(hipGraphLaunch(exec, 0));
  print(x);
  TRY(hipGraphAddDependencies(graph, &host, &fill, 1));
  printf("%d %d", calls, hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
}

void pools() {
  hipMemPool_t pool;
  hipMemPoolProps properties = {hipMemAllocationTypePinned};
  properties.location.type = hipMemLocationTypeDevice;
  int *a, *b;
  uint64_t used, most;
  TRY(hipMemPoolCreate(&pool, &properties));
  TRY(hipMallocFromPoolAsync((void **)&a, 1000, pool, 0));
  TRY(hipDeviceSetMemPool(0, pool));
  TRY(hipMallocAsync((void **)&b, kBytes, 0));
  TRY(hipFreeAsync(a, 0));
  TRY(hipMemPoolGetAttribute(pool, hipMemPoolAttrUsedMemCurrent, &used));
  TRY(hipMemPoolGetAttribute(pool, hipMemPoolAttrUsedMemHigh, &most));
  TRY(hipMemPoolDestroy(pool));
  TRY(hipMemset(b, 0, kBytes));
  TRY(hipMemset2D(b, 64, 1, 4, 32));
  print(b);
  printf("%lu %lu", used, most);
}

void attributes() {
  hipFuncAttributes attributes;
  int resident, grid, block;
  TRY(hipFuncGetAttributes(&attributes, (const void *)reverse<true>));
  TRY(hipOccupancyMaxActiveBlocksPerMultiprocessor(&resident, reverse<true>, 256, 20000));
  TRY(hipOccupancyMaxPotentialBlockSize(&grid, &block, apply));
  printf("%d %d %d %d %d", attributes.maxThreadsPerBlock, attributes.maxDynamicSharedSizeBytes,
         resident, grid, block);
}

/// Like many programs, this looks at no status.
void race() { reverse<false><<<2, 256, 1024>>>(makeInput()); }

int main(int, char **argv) {
  std::map<std::string, void (*)()> parts = {
      {"launch", launch}, {"variables", variables}, {"capture", capture}, {"nodes", nodes},
      {"pools", pools},   {"attributes", attributes}, {"race", race}};
  parts.at(argv[1])();
}
