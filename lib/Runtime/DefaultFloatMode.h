//===- DefaultFloatMode.h - IEEE arithmetic for a scope ---------*- C++ -*-===//

#ifndef CCV_LIB_RUNTIME_DEFAULTFLOATMODE_H
#define CCV_LIB_RUNTIME_DEFAULTFLOATMODE_H

#if defined(__x86_64__)
#include <xmmintrin.h>
#else
#include <cfenv>
#endif

namespace ccv {

/// Rounds to nearest, keeps subnormals and masks exceptions while it lives, so
/// that results do not depend on the mode that the host program has set.
class DefaultFloatMode {
public:
  DefaultFloatMode(const DefaultFloatMode &) = delete;
  DefaultFloatMode &operator=(const DefaultFloatMode &) = delete;

#if defined(__x86_64__)
  // <cfenv> would also save the x87 state, which is slow and is not used.
  DefaultFloatMode() : saved(_mm_getcsr()) {
    if (differs())
      _mm_setcsr(_MM_MASK_MASK);
  }
  ~DefaultFloatMode() {
    if (differs())
      _mm_setcsr(saved);
  }

private:
  bool differs() const { return (saved & ~_MM_EXCEPT_MASK) != _MM_MASK_MASK; }

  unsigned saved;
#else
  DefaultFloatMode() {
    std::fegetenv(&saved);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatMode() { std::fesetenv(&saved); }

private:
  std::fenv_t saved;
#endif
};

} // namespace ccv

#endif // CCV_LIB_RUNTIME_DEFAULTFLOATMODE_H
