//===- Interpreter.h - Run a kernel -----------------------------*- C++ -*-===//

#ifndef CCV_TEST_CUDA_SIM_INTERPRETER_H
#define CCV_TEST_CUDA_SIM_INTERPRETER_H

#include "Controls.h"
#include "Memory.h"
#include "Program.h"

namespace ccv::sim {

struct Launch {
  const Program *program;
  int device;
  std::array<unsigned, 3> grid;
  unsigned threads;
  std::vector<uint64_t> arguments;
  /// Whether it may overlap the work ahead of it, until it waits.
  bool startsEarly = false;
};

/// Runs one thread at a time, to its end or to a vote of its warp, and records
/// the statistics. Throws std::runtime_error on a fault.
Footprint run(const Launch &launch, const Memory &memory, Controls &controls);

} // namespace ccv::sim

#endif // CCV_TEST_CUDA_SIM_INTERPRETER_H
