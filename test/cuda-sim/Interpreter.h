//===- Interpreter.h - Run a kernel -----------------------------*- C++ -*-===//

#ifndef CCV_TEST_CUDA_SIM_INTERPRETER_H
#define CCV_TEST_CUDA_SIM_INTERPRETER_H

#include "Controls.h"
#include "Memory.h"
#include "Program.h"

namespace ccv::sim {

struct Launch {
  const Program *program;
  std::array<unsigned, 3> grid;
  unsigned threads;
  std::vector<uint64_t> arguments;
};

/// Runs each thread to its end, one after another, and records the statistics.
/// Throws std::runtime_error on a fault. No instruction that it knows lets
/// threads wait for each other, so any order is one that a GPU may take.
void run(const Launch &launch, const Memory &memory, Controls &controls);

} // namespace ccv::sim

#endif // CCV_TEST_CUDA_SIM_INTERPRETER_H
