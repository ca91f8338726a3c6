//===- Libraries.cpp - Hand an array to its library's code ----------------===//

#include "Libraries.h"
#include "Foreign.h"
#include "Integers.h"
#include "NumPy.h"
#include "Torch.h"
#include "ccv/Runtime/HugePages.h"

#include <cstring>

using namespace ccv::python;
using Library = Array::Library;

static void addTorchOperand(CallStream &stream, int device) {
  void *current = getTorchExchangeAPI().getCurrentStream(device);
  stream.addOperand(current);
  if (current != stream.get())
    waitForStream(device, current);
}

void ccv::python::importArray(Array &array, nb::handle source,
                              const Parameter &parameter, CallStream &stream) {
  array.object = nb::borrow(source);
  if (isNumPy(source)) {
    array.library = Library::NumPy;
    importNumPy(array, parameter);
  } else if (isTorch(source)) {
    array.library = Library::Torch;
    importTorch(array, parameter);
    if (array.device != host)
      addTorchOperand(stream, array.device);
  } else if (isList(source)) {
    importList(array, parameter);
  } else {
    importForeign(array, parameter, stream);
  }
  narrowIntegers(array, parameter);
  if (!array)
    parameter.refuseType(
        nb::str(nb::getattr(source, "dtype", source.type())).c_str());
}

static nb::object allocateLike(const Array &like, Shape shape,
                               bool isTransposed) {
  if (like.library == Library::Torch)
    return allocateTorch(like, shape, isTransposed);
  if (like.library == Library::Other)
    return allocateForeign(like, shape, isTransposed);
  if (!isTransposed)
    return allocateNumPy(like, shape);
  return withSwappedSizes(shape, [&](Shape swapped) {
    return allocateNumPy(like, swapped).attr("swapaxes")(-1, -2);
  });
}

static void importNew(Array &array, const Array &like, nb::handle created,
                      Parameter::Kind kind, CallStream &stream) {
  Parameter parameter = {"a new array", "C7", kind};
  array.isNew = true;
  importArray(array, created, parameter, stream);
  if (array.device != like.device)
    parameter.refuseMemory("the device of the input",
                           "that its library chose another");
}

static size_t countBytes(const Array &array, Shape shape) {
  size_t bytes = array.dlpackType.bits / 8;
  for (int64_t size : shape)
    bytes *= size;
  return bytes;
}

void ccv::python::allocateArray(Array &array, const Array &like, Shape shape,
                                bool isTransposed, CallStream &stream) {
  importNew(array, like, allocateLike(like, shape, isTransposed),
            Parameter::Kind::Output, stream);
  // The others are NumPy's, which asks by itself.
  if (array.library == Library::Torch && array.device == host)
    adviseHugePages(array.view.data, countBytes(array, shape));
}

void ccv::python::allocateZeros(Array &array, const Array &like, Shape shape,
                                CallStream &stream) {
  if (like.device != host && countBytes(like, shape) <= numSharedZeros) {
    const int64_t *size = shape.begin();
    array.view = ccvContiguous(getSharedZeros(like.device),
                               static_cast<CcvType>(like.view.type), 3, size[0],
                               size[1], size[2]);
    return;
  }
  if (like.device != host)
    return importNew(array, like,
                     like.library == Library::Torch
                         ? like.object.attr("new_zeros")(toTuple(shape))
                         : makeForeignZerosOnGPU(like, shape),
                     Parameter::Kind::Floats, stream);
  allocateArray(array, like, shape, /*isTransposed=*/false, stream);
  if (size_t bytes = countBytes(array, shape); bytes > 0)
    std::memset(array.view.data, 0, bytes);
}

void ccv::python::allocateUnused(Array &array, const Array &like, Shape shape,
                                 CallStream &stream) {
  // Another library may choose the wrong device.
  if (like.library == Library::Other)
    return allocateArray(array, like, shape, /*isTransposed=*/false, stream);
  array.isNew = true;
  array.object = allocateLike(like, shape, /*isTransposed=*/false);
}

void ccv::python::finishArray(Array &array, const Array &like) {
  if (array.alignedCopy)
    array.object[nb::ellipsis()] = array.alignedCopy;
  if (array.isNew && like.library == Library::Other)
    array.object = adoptForeign(like, array.object);
}
