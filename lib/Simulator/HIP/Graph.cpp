//===- Graph.cpp - HIP's graphs -------------------------------------------===//
//
// Part of ck-mlir, under the MIT License.
// SPDX-License-Identifier: MIT
//
//===----------------------------------------------------------------------===//
//
// A graph's nodes run one after another, each after those that it depends on.
//
//===----------------------------------------------------------------------===//

#include "HIP/Work.h"

#include "llvm/ADT/DenseSet.h"

using namespace ck::sim;

namespace {
// HIP's `hipMemsetParams`, `hipHostNodeParams` and `hipMemcpy3DParms`.
struct FillParameters {
  void *to;
  unsigned elementSize;
  size_t height;
  size_t pitch;
  unsigned value;
  size_t width;
};

struct HostParameters {
  void (*function)(void *);
  void *data;
};

struct CopyParameters {
  struct Side {
    const void *array;
    size_t x, y, z;
    const char *start;
    size_t pitch, width, height;

    Rows getSlice(size_t slice) const {
      return {start + ((z + slice) * height + y) * pitch + x, pitch};
    }
  };

  Side from, to;
  size_t width, height, depth;
};
} // namespace

static GraphNode *findNode(const Graph &graph, const GraphNode *handle) {
  for (const std::unique_ptr<GraphNode> &node : graph.nodes)
    if (node.get() == handle)
      return node.get();
  return nullptr;
}

static int withGraph(Graph *graph, llvm::function_ref<Status(Device &)> body) {
  return withChip([&](Device &device) {
    return device.graphs.find(graph) ? body(device) : InvalidValue;
  });
}

static int withExec(GraphExec *exec,
                    llvm::function_ref<Status(Device &)> body) {
  return withChip([&](Device &device) {
    return device.graphExecs.find(exec) ? body(device) : InvalidValue;
  });
}

/// Adds a node, whose work `make` gives.
static int addNode(GraphNode **result, Graph *graph,
                   GraphNode *const *dependencies, size_t count,
                   llvm::function_ref<Status(Device &, Work &)> make) {
  return withGraph(graph, [&](Device &device) {
    if (!result || (count && !dependencies))
      return InvalidValue;
    auto node = std::make_unique<GraphNode>();
    for (const GraphNode *dependency : ArrayRef(dependencies, count))
      if (!node->dependencies.emplace_back(findNode(*graph, dependency)))
        return InvalidValue;
    if (Status status = make(device, node->work))
      return status;
    return give(result, graph->nodes.emplace_back(std::move(node)).get());
  });
}

/// Fails if the graph has a cycle.
static Status instantiate(const Graph &graph, GraphExec &exec) {
  llvm::DenseSet<const GraphNode *> placed;
  auto isPlaced = [&](const GraphNode *node) { return placed.contains(node); };
  while (placed.size() < graph.nodes.size()) {
    size_t before = placed.size();
    for (const std::unique_ptr<GraphNode> &node : graph.nodes)
      if (llvm::all_of(node->dependencies, isPlaced) &&
          placed.insert(node.get()).second)
        exec.steps.emplace_back(node.get(), node->work);
    if (placed.size() == before)
      return InvalidValue;
  }
  exec.memory = graph.memory;
  return Success;
}

/// Returns work that does the steps as they are now, until one fails.
static Work join(const GraphExec &exec) {
  return [steps = exec.steps]() -> int {
    for (const auto &[node, work] : steps)
      if (int status = work ? work() : Success)
        return status;
    return Success;
  };
}

extern "C" {

int hipGraphCreate(Graph **graph, unsigned flags) {
  return withChip([&](Device &device) {
    return graph && !flags
               ? give(graph, device.graphs.add(std::make_unique<Graph>()))
               : InvalidValue;
  });
}
int hipGraphDestroy(Graph *graph) {
  return withGraph(
      graph, [&](Device &device) { return device.graphs.destroy(graph); });
}

int hipGraphGetNodes(Graph *graph, GraphNode **nodes, size_t *count) {
  return withGraph(graph, [&](Device &) {
    if (!nodes || !count)
      return give(count, graph->nodes.size());
    for (size_t index = 0; index < *count; ++index)
      nodes[index] =
          index < graph->nodes.size() ? graph->nodes[index].get() : nullptr;
    return give(count, std::min(*count, graph->nodes.size()));
  });
}

int hipGraphAddDependencies(Graph *graph, GraphNode *const *from,
                            GraphNode *const *to, size_t count) {
  return withGraph(graph, [&](Device &) {
    for (size_t index = 0; index < count; ++index)
      if (!from || !to || !findNode(*graph, from[index]) ||
          !findNode(*graph, to[index]))
        return InvalidValue;
    for (size_t index = 0; index < count; ++index)
      to[index]->dependencies.push_back(from[index]);
    return Success;
  });
}

//===----------------------------------------------------------------------===//
// Nodes
//===----------------------------------------------------------------------===//

int hipGraphAddEmptyNode(GraphNode **node, Graph *graph,
                         GraphNode *const *after, size_t count) {
  return addNode(node, graph, after, count,
                 [](Device &, Work &) { return Success; });
}

int hipGraphAddKernelNode(GraphNode **node, Graph *graph,
                          GraphNode *const *after, size_t count,
                          const KernelCall *call) {
  return addNode(node, graph, after, count, [&](Device &device, Work &work) {
    return call ? makeLaunch(device, *call, work) : InvalidValue;
  });
}

int hipGraphKernelNodeSetParams(GraphNode *node, const KernelCall *call) {
  return withChip([&](Device &device) {
    for (const std::unique_ptr<Graph> &graph : device.graphs.getAll())
      if (call && findNode(*graph, node))
        return makeLaunch(device, *call, node->work);
    return InvalidValue;
  });
}

int hipGraphAddMemcpyNode1D(GraphNode **node, Graph *graph,
                            GraphNode *const *after, size_t count, void *to,
                            const void *from, size_t size, int kind) {
  return addNode(node, graph, after, count, [&](Device &, Work &work) {
    return give(&work, makeCopy({to}, {from}, size));
  });
}

int hipGraphAddMemcpyNode(GraphNode **node, Graph *graph,
                          GraphNode *const *after, size_t count,
                          const CopyParameters *parameters) {
  return addNode(node, graph, after, count, [&](Device &, Work &work) {
    if (!parameters || parameters->from.array || parameters->to.array)
      return InvalidValue;
    work = [copy = *parameters] {
      int status = Success;
      for (size_t slice = 0; slice < copy.depth && !status; ++slice)
        status = makeCopy(copy.to.getSlice(slice), copy.from.getSlice(slice),
                          copy.width, copy.height)();
      return status;
    };
    return Success;
  });
}

int hipGraphAddMemsetNode(GraphNode **node, Graph *graph,
                          GraphNode *const *after, size_t count,
                          const FillParameters *fill) {
  return addNode(node, graph, after, count, [&](Device &, Work &work) {
    if (!fill || !llvm::is_contained({1u, 2u, 4u}, fill->elementSize))
      return InvalidValue;
    return give(&work, makeFill({fill->to, fill->pitch}, fill->value,
                                fill->elementSize, fill->width, fill->height));
  });
}

int hipGraphAddHostNode(GraphNode **node, Graph *graph, GraphNode *const *after,
                        size_t count, const HostParameters *call) {
  return addNode(node, graph, after, count, [&](Device &, Work &work) {
    return call && call->function
               ? give(&work, makeHostCall(call->function, call->data))
               : InvalidValue;
  });
}

int hipGraphAddEventRecordNode(GraphNode **node, Graph *graph,
                               GraphNode *const *after, size_t count,
                               Event *event) {
  return addNode(node, graph, after, count, [&](Device &device, Work &work) {
    return device.events.find(event) ? give(&work, makeEventRecord(event))
                                     : InvalidValue;
  });
}

int hipGraphAddEventWaitNode(GraphNode **node, Graph *graph,
                             GraphNode *const *after, size_t count,
                             Event *event) {
  return addNode(node, graph, after, count, [&](Device &device, Work &) {
    return device.events.find(event) ? Success : InvalidValue;
  });
}

int hipGraphAddChildGraphNode(GraphNode **node, Graph *graph,
                              GraphNode *const *after, size_t count,
                              Graph *child) {
  return addNode(node, graph, after, count, [&](Device &device, Work &work) {
    GraphExec copy;
    if (!device.graphs.find(child) || instantiate(*child, copy))
      return InvalidValue;
    llvm::append_range(graph->memory, copy.memory);
    return give(&work, join(copy));
  });
}

//===----------------------------------------------------------------------===//
// Instances
//===----------------------------------------------------------------------===//

int hipGraphInstantiateWithFlags(GraphExec **result, Graph *graph,
                                 uint64_t flags) {
  return withGraph(graph, [&](Device &device) {
    auto exec = std::make_unique<GraphExec>();
    if (!result || instantiate(*graph, *exec))
      return InvalidValue;
    return give(result, device.graphExecs.add(std::move(exec)));
  });
}
int hipGraphInstantiate(GraphExec **result, Graph *graph, GraphNode **errorNode,
                        char *log, size_t logSize) {
  return hipGraphInstantiateWithFlags(result, graph, 0);
}
int hipGraphExecDestroy(GraphExec *exec) {
  return withExec(
      exec, [&](Device &device) { return device.graphExecs.destroy(exec); });
}

int hipGraphExecKernelNodeSetParams(GraphExec *exec, GraphNode *node,
                                    const KernelCall *call) {
  return withExec(exec, [&](Device &device) {
    for (auto &[origin, work] : exec->steps)
      if (call && origin == node)
        return makeLaunch(device, *call, work);
    return InvalidValue;
  });
}

int hipGraphLaunch(GraphExec *exec, Stream *stream) {
  Work work;
  int status = withExec(exec, [&](Device &device) {
    if (Graph *outer = device.getCapture(stream))
      llvm::append_range(outer->memory, exec->memory);
    return give(&work, join(*exec));
  });
  return status ? status : submit(stream, std::move(work));
}

} // extern "C"
