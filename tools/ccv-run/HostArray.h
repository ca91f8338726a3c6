//===- HostArray.h - An array that the runner owns --------------*- C++ -*-===//

#ifndef CCV_TOOLS_CCV_RUN_HOSTARRAY_H
#define CCV_TOOLS_CCV_RUN_HOSTARRAY_H

#include "ccv/Contract/Buffer.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/Error.h"

#include <cstdlib>
#include <memory>

namespace ccv {

/// Returns the bits of `value` in `type`, rounded once, to nearest even.
uint32_t encode(ElementType type, double value);
double decode(ElementType type, uint32_t bits);

/// Where an array's elements lie in an aligned allocation, counted in elements.
struct Placing {
  /// The size of the allocation. It saturates.
  uint64_t countElements(llvm::ArrayRef<int64_t> shape) const;

  /// None is negative. Empty for a contiguous, row-major array.
  llvm::SmallVector<int64_t, 3> strides;
  int64_t offset = 0;
};

/// An array whose elements are addressed by their flat, row-major index.
class HostArray {
public:
  static constexpr size_t alignment = 64;

  /// The elements, and any gaps between them, start out as a signalling NaN. No
  /// arithmetic gives one and no fixture can spell one, so it stands out.
  static llvm::Expected<HostArray> allocate(ElementType type,
                                            llvm::ArrayRef<int64_t> shape,
                                            const Placing &placing = {});

  ElementType getElementType() const { return type; }
  llvm::ArrayRef<int64_t> getShape() const { return shape; }
  int64_t getNumElements() const { return numElements; }
  /// These two are for a contiguous array.
  size_t getNumBytes() const { return numElements * getByteWidth(type); }
  char *getData() const { return data.get(); }
  Buffer getBuffer() const;

  uint32_t getBits(int64_t index) const;
  void setBits(int64_t index, uint32_t bits);
  double get(int64_t index) const { return decode(type, getBits(index)); }
  void set(int64_t index, double value) { setBits(index, encode(type, value)); }

  /// Sets each element to that of `other`, which has the same shape.
  void assign(const HostArray &other);

  bool isPoison(int64_t index) const;
  int64_t countWrittenGaps() const;

private:
  struct Free {
    void operator()(char *memory) const { std::free(memory); }
  };

  int64_t locate(int64_t index) const;
  uint32_t load(int64_t position) const;
  void store(int64_t position, uint32_t bits);

  ElementType type = ElementType::F32;
  Placing placing;
  llvm::SmallVector<int64_t, 3> shape;
  int64_t numElements = 0;
  std::unique_ptr<char, Free> data;
};

} // namespace ccv

#endif // CCV_TOOLS_CCV_RUN_HOSTARRAY_H
