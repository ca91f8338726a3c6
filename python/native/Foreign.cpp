//===- Foreign.cpp - Arrays of other libraries ----------------------------===//

#include "Foreign.h"
#include "DLPack.h"

using namespace ccv::python;

template <typename... Arguments>
static nb::object callHelper(const char *name, const Arguments &...arguments) {
  return nb::module_::import_("ccv._foreign").attr(name)(arguments...);
}

static bool isImmutable(const Array &array) {
  return nb::cast<bool>(callHelper("is_immutable", array.object));
}

/// DLPack and the driver both have this number for the null stream.
static constexpr uintptr_t legacyStream = 1;

static std::optional<void *> findStream(nb::handle object, int device) {
  if (const ExchangeAPI *api = ExchangeAPI::find(object.type()))
    return api->getCurrentStream(device);
  nb::object found = callHelper("find_stream", object);
  if (found.is_none())
    return std::nullopt;
  auto number = nb::cast<uintptr_t>(found);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return number == legacyStream ? nullptr : reinterpret_cast<void *>(number);
}

/// Returns what nanobind is to import. By itself it would name no stream.
static nb::object exportOn(CallStream &stream, const nb::object &object,
                           const Parameter &parameter) {
  if (!nb::hasattr(object, "__dlpack_device__"))
    return object;
  nb::object place = object.attr("__dlpack_device__")();
  int device = getDevice({nb::cast<int32_t>(nb::int_(place[0])),
                          nb::cast<int32_t>(nb::int_(place[1]))},
                         parameter);
  if (device == host)
    return object;
  stream.addOperand(findStream(object, device));
  auto number = reinterpret_cast<uintptr_t>(stream.get());
  return callHelper("export", object, number ? number : legacyStream);
}

void ccv::python::importForeign(Array &array, const Parameter &parameter,
                                CallStream &stream) {
  nb::object source = exportOn(stream, array.object, parameter);
  bool isOutput = parameter.kind == Parameter::Kind::Output;
  if (nb::ndarray<> writable;
      isOutput && nb::try_cast(source, writable, /*convert=*/false))
    array.exported = nb::ndarray<nb::ro>(writable);
  else if (!nb::try_cast(source, array.exported, /*convert=*/false))
    parameter.refuseType(nb::inst_name(array.object).c_str());
  else if (isOutput)
    parameter.refuseReadOnly();
  // JAX exports its arrays as writable.
  if (isOutput && !array.isNew && isImmutable(array))
    parameter.refuseReadOnly();

  const nb::ndarray<nb::ro> &from = array.exported;
  importTensor(array,
               {const_cast<void *>(from.data()),
                {from.device_type(), from.device_id()},
                static_cast<int32_t>(from.ndim()),
                from.dtype(),
                const_cast<int64_t *>(from.shape_ptr()),
                const_cast<int64_t *>(from.stride_ptr())},
               parameter);
}

nb::object ccv::python::allocateForeign(const Array &like, Shape shape,
                                        bool isTransposed) {
  if (like.device == host)
    return callHelper("allocate_on_host", toTuple(shape), like.view.type,
                      isTransposed);
  if (isImmutable(like))
    return allocateOnGPU(like, shape, isTransposed);
  if (isTransposed)
    return withSwappedSizes(shape, [&](Shape swapped) -> nb::object {
      return allocateForeign(like, swapped, /*isTransposed=*/false)
          .attr(shape.size() == 2 ? "T" : "mT");
    });
  return callHelper("create", "empty", like.object, toTuple(shape));
}

nb::object ccv::python::adoptForeign(const Array &like, nb::handle result) {
  if (like.device == host)
    return callHelper("adopt_from_host", like.object, result);
  return isImmutable(like) ? callHelper("adopt_from_gpu", like.object, result)
                           : nb::borrow(result);
}

nb::object ccv::python::makeForeignZerosOnGPU(const Array &like, Shape shape) {
  return callHelper("create", "zeros", like.object, toTuple(shape));
}
