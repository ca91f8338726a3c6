//===- HostArray.h - An array that the runner owns --------------*- C++ -*-===//

#ifndef CCV_TOOLS_CCV_RUN_HOSTARRAY_H
#define CCV_TOOLS_CCV_RUN_HOSTARRAY_H

#include "ccv/Runtime/Buffer.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/Error.h"

#include <cstdlib>
#include <memory>

namespace ccv {

/// Returns the bits of `value` in `type`, rounded once, to nearest even.
uint32_t encode(ElementType type, double value);
double decode(ElementType type, uint32_t bits);

/// A contiguous, row-major array. Elements are addressed by their flat index.
class HostArray {
public:
  /// The elements start out poisoned.
  static llvm::Expected<HostArray> allocate(ElementType type,
                                            llvm::ArrayRef<int64_t> shape);

  ElementType getElementType() const { return type; }
  llvm::ArrayRef<int64_t> getShape() const { return shape; }
  int64_t getNumElements() const { return numElements; }
  size_t getNumBytes() const { return numElements * getByteWidth(type); }
  char *getData() const { return data.get(); }
  Buffer getBuffer() const;

  uint32_t getBits(int64_t index) const;
  void setBits(int64_t index, uint32_t bits);
  double get(int64_t index) const { return decode(type, getBits(index)); }
  void set(int64_t index, double value) { setBits(index, encode(type, value)); }

  /// Fills the array with a signalling NaN, which no arithmetic gives and no
  /// fixture can spell, so that an element that is never written stands out.
  void poison();
  bool isPoison(int64_t index) const;

private:
  struct Free {
    void operator()(char *memory) const { std::free(memory); }
  };

  ElementType type = ElementType::F32;
  llvm::SmallVector<int64_t, 3> shape;
  int64_t numElements = 0;
  std::unique_ptr<char, Free> data;
};

} // namespace ccv

#endif // CCV_TOOLS_CCV_RUN_HOSTARRAY_H
