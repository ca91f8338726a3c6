//===- Users.h - Which outputs of a sum are used ----------------*- C++ -*-===//

#ifndef CCV_LIB_CONVERSION_LINALGTOCCV_USERS_H
#define CCV_LIB_CONVERSION_LINALGTOCCV_USERS_H

#include "Element.h"
#include "llvm/ADT/SetVector.h"

namespace ccv::raising {

/// The axes of a batch. Each may have the size 1.
struct Axes {
  Symbol sequence, time, channel;
};

/// The views and elementwise ops that follow a sum, as far as they keep all its
/// sequences and channels. Front ends often compute outputs that are not
/// causal, and cut them off only after the activation.
struct Users {
  /// Fails if no one stretch of time holds all the outputs that are used.
  static std::optional<Users> find(Solver &solver, const Element &root,
                                   const Axes &axes);

  /// The time of the first output that is used, and an axis for those from it
  /// on.
  Linear begin;
  Symbol time = 0;
  /// Those ops, and the sum's own.
  llvm::SetVector<mlir::Operation *> members;
  /// Their results that other ops use, in the order of the program.
  llvm::SmallVector<Element, 1> exits;
};

} // namespace ccv::raising

#endif // CCV_LIB_CONVERSION_LINALGTOCCV_USERS_H
