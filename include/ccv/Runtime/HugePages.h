//===- HugePages.h - Fewer page faults in new memory ------------*- C++ -*-===//

#ifndef CCV_RUNTIME_HUGEPAGES_H
#define CCV_RUNTIME_HUGEPAGES_H

#include <cstddef>

namespace ccv {

/// Asks for transparent huge pages in a large new allocation. Faulting in small
/// ones takes several times as long as a kernel takes to fill them.
void adviseHugePages(void *data, size_t bytes);

} // namespace ccv

#endif // CCV_RUNTIME_HUGEPAGES_H
