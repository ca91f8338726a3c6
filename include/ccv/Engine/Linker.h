//===- Linker.h - Put compiled code into this process -----------*- C++ -*-===//

#ifndef CCV_ENGINE_LINKER_H
#define CCV_ENGINE_LINKER_H

#include "ccv/Runtime/Executable.h"

#include "llvm/Support/Error.h"

namespace llvm::orc {
class JITDylib;
class LLJIT;
} // namespace llvm::orc

namespace ccv {

struct LinkedExecutable : Executable {
  /// Null if there is no host code.
  llvm::orc::JITDylib *library = nullptr;
};

/// The compiler's lock must be held for all of this, and for a GPU's code its
/// context must be current.
class Linker {
public:
  Linker();
  ~Linker();

  /// Returns the two parts of an executable as one string. `object` may be
  /// empty.
  static std::string pack(const Descriptor &descriptor, llvm::StringRef object);

  llvm::Expected<LinkedExecutable> load(llvm::StringRef packed);
  /// If this fails, the executable stays loaded.
  llvm::Error unload(const LinkedExecutable &linked);

private:
  llvm::Expected<EntryPoint> link(llvm::StringRef object,
                                  LinkedExecutable &linked);
  void unlink(const LinkedExecutable &linked);

  std::unique_ptr<llvm::orc::LLJIT> jit;
  unsigned numLibraries = 0;
};

} // namespace ccv

#endif // CCV_ENGINE_LINKER_H
