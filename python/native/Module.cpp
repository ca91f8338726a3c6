//===- Module.cpp - ccv._native -------------------------------------------===//

#include "Engines.h"
#include "NumPy.h"
#include "Op.h"
#include "Torch.h"
#include "ccv/Runtime/HugePages.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

using namespace ccv::python;
using nb::handle;

static void checkStatus(handle device) {
  for (auto [number, engine] : listEngines())
    if (device.is_none() || number == nb::cast<int>(device))
      callWithoutGIL([engine = engine](char *message) {
        return ccvCheckStatus(engine, message);
      });
}

static nb::object countKernels() {
  CcvStatistics total = {};
  for (auto [number, engine] : listEngines()) {
    CcvStatistics own = {sizeof(own)};
    ccvGetStatistics(engine, &own, nullptr);
    total.compiledKernels += own.compiledKernels;
    total.kernelsFromDisk += own.kernelsFromDisk;
  }
  return nb::make_tuple(total.compiledKernels, total.kernelsFromDisk);
}

// NOLINTNEXTLINE(misc-use-internal-linkage, performance-*)
NB_MODULE(_native, module) {
  // PyTorch's dispatcher holds the ops until after Python has shut down.
  nb::set_leak_warnings(false);
  initializeNumPy();
  initializeEngines();
  module.attr("version") = ccvGetVersion();
  nb::class_<Op>(module, "Op")
      .def(nb::init<const std::string &, const std::vector<std::string> &>())
      .def("call", &Op::call)
      .def("call_directly", &Op::callDirectly)
      .def("check_memory", &Op::checkMemory)
      .def("compile", &Op::compile)
      .def("print", &Op::print)
      .def("tune", &Op::tune);
  module.def("describe_attributes", describeAttributes);
  module.def("describe_operands", describeOperands);
  module.def("needs_dispatcher", needsDispatcher);
  module.def("needs_only_autograd", needsOnlyAutograd);
  module.def("advise_huge_pages", [](uintptr_t address, size_t bytes) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    ccv::adviseHugePages(reinterpret_cast<void *>(address), bytes);
  });
  module.def("check_status", checkStatus, nb::arg().none());
  module.def("count_kernels", countKernels);
  module.def("count_launches", ccvCountLaunches);
  module.def("count_scratch", ccvCountScratch);
  module.def("set_num_threads", setNumThreads);
}
