//===- Overlap.cpp - Whether buffers share memory -------------------------===//

#include "ccv/Runtime/Overlap.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

using namespace ccv;

namespace {

/// Decides whether sum(step[i] * x[i]) = target has a solution in integers with
/// 0 <= x[i] <= limit[i]. Two arrays overlap exactly when one such sum does.
class BoundedSum {
public:
  void addTerm(int64_t step, int64_t limit) {
    if (step == 0 || limit == 0)
      return;
    // The terms are kept in descending order of step, with no step twice.
    Term *end = terms.data() + numTerms;
    Term *place = std::find_if(
        terms.data(), end, [&](const Term &term) { return term.step <= step; });
    if (place != end && place->step == step) {
      place->limit += limit;
      return;
    }
    std::copy_backward(place, end, end + 1);
    *place = {step, limit};
    ++numTerms;
  }

  /// `target` is not negative.
  bool canReach(int64_t target) {
    return numTerms == 0 ? target == 0 : canReach(target, 0, numTerms);
  }

private:
  struct Term {
    int64_t step, limit;
  };

  /// Parts the terms before `middle` from the rest. The former add up to a
  /// multiple of `divisor`, which leaves the rest `count` shares of a target:
  /// `least`, `least` + `divisor`, and so on.
  struct Split {
    size_t middle;
    int64_t divisor, least, count;
  };

  /// Returns the split with the fewest shares. For slices of one array, that is
  /// between the rows and the columns, and has at most two.
  Split chooseSplit(int64_t target, size_t begin, size_t end) const {
    int64_t rest = 0;
    for (size_t i = begin; i < end; ++i)
      rest += terms[i].step * terms[i].limit;
    Split best = {end, 1, 0, INT64_MAX};
    int64_t divisor = 0;
    int64_t reach = 0;
    for (size_t i = begin; i < end && best.count > 1; ++i) {
      divisor = std::gcd(divisor, terms[i].step);
      reach += terms[i].step * terms[i].limit;
      rest -= terms[i].step * terms[i].limit;
      int64_t least = std::max(target % divisor, target - reach);
      int64_t most = std::min(target, rest);
      int64_t count = least > most ? 0 : ((most - least) / divisor) + 1;
      // With no rest, a split can only rule the target out.
      if (count < best.count && (i + 1 < end || count == 0))
        best = {i + 1, divisor, least, count};
    }
    return best;
  }

  bool canReach(int64_t target, size_t begin, size_t end) {
    if (auto [step, limit] = terms[begin]; begin + 1 == end)
      return target % step == 0 && target / step <= limit;
    Split split = chooseSplit(target, begin, end);
    for (int64_t i = 0; i < split.count; ++i) {
      int64_t share = split.least + (i * split.divisor);
      if (--budget < 0 || (canReach(share, split.middle, end) &&
                           canReach(target - share, begin, split.middle)))
        return true;
    }
    return false;
  }

  std::array<Term, (2 * ArrayType::maxRank) + 1> terms = {};
  size_t numTerms = 0;
  int64_t budget = 1 << 20;
};

} // namespace

bool ccv::overlap(const Buffer &first, const Buffer &second) {
  if (first.isEmpty() || second.isEmpty())
    return false;
  Extent one(first);
  Extent other(second);
  if (!one.meets(other))
    return false;

  // Count up from the start of one buffer, and down from the end of the other.
  BoundedSum sum;
  for (const Buffer *buffer : {&first, &second})
    for (int64_t dim = 0; dim < buffer->type.rank; ++dim)
      sum.addTerm(std::abs(buffer->strides[dim]) *
                      getByteWidth(buffer->type.elementType),
                  buffer->type.shape[dim] - 1);
  sum.addTerm(1, (one.width - 1) + (other.width - 1));
  return sum.canReach(other.last - one.first);
}

/// Whether each stride passes all that the later ones reach, as is usual.
static bool isNested(const Buffer &buffer) {
  int64_t reach = 0;
  for (int64_t dim = buffer.type.rank - 1; dim >= 0; --dim) {
    if (buffer.type.shape[dim] > 1 && buffer.strides[dim] <= reach)
      return false;
    reach += buffer.strides[dim] * (buffer.type.shape[dim] - 1);
  }
  return true;
}

bool ccv::overlapsItself(const Buffer &buffer) {
  if (buffer.isEmpty() || isNested(buffer))
    return false;
  // Two indices first differ in some dimension. Their difference is then 1 to
  // size - 1 in that one, and 1 - size to size - 1 in each later one.
  for (int64_t first = 0; first < buffer.type.rank; ++first) {
    if (buffer.type.shape[first] == 1)
      continue;
    BoundedSum sum;
    int64_t step = std::abs(buffer.strides[first]);
    sum.addTerm(step, buffer.type.shape[first] - 2);
    int64_t target = -step;
    for (int64_t dim = first + 1; dim < buffer.type.rank; ++dim) {
      int64_t limit = buffer.type.shape[dim] - 1;
      sum.addTerm(std::abs(buffer.strides[dim]), 2 * limit);
      target += std::abs(buffer.strides[dim]) * limit;
    }
    if (target >= 0 && sum.canReach(target))
      return true;
  }
  return false;
}
