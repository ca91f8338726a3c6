//===- Convolution.cpp - Whether a sum is causal --------------------------===//

#include "Convolution.h"
#include "Sequence.h"
#include "ccv/Contract/Constraints.h"

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

#include <map>

using namespace ccv;
using namespace ccv::raising;
using namespace mlir;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;
using std::nullopt;
using std::optional;

/// Returns the dimension of a tap's tensor that is time, if that shows.
static optional<size_t> findTimeDim(Solver &solver, const Sum &sum,
                                    const Element &sample) {
  for (const Tap &other : sum.taps)
    if (other.sample.value == sample.value && !(other.sample == sample))
      return llvm::mismatch(sample.indices, other.sample.indices).first -
             sample.indices.begin();
  return findJoinedDim(solver, sample);
}

/// Whether `sample` is the one element that was joined to the end of `dim`.
static bool isAppended(Solver &solver, Element sample, size_t dim) {
  Symbol time = solver.addAxis(solver.getSize(sample.value, dim));
  Linear position = std::exchange(sample.indices[dim], Linear::of(time));
  Sequence sequence = describe(solver, sample, time);
  for (const Piece &piece : llvm::reverse(sequence))
    if (piece.kind == Piece::Kind::Samples)
      return sequence.size() > 1 && piece.begin == position &&
             piece.end == position + 1;
  return false;
}

bool raising::hasTimeAxis(Solver &solver, const Sum &sum) {
  // A product of two rows is no convolution, unless one has just got a token.
  return sum.convolution || llvm::any_of(sum.taps, [&](const Tap &tap) {
           optional<size_t> dim = findTimeDim(solver, sum, tap.sample);
           if (!dim)
             return false;
           SmallVector<Symbol> axes = solver.getAxes(tap.sample.indices[*dim]);
           return axes.empty() ? isAppended(solver, tap.sample, *dim)
                               : axes.front() != sum.channel;
         });
}

bool raising::isLaterUse(const Convolution &convolution, OpOperand &use) {
  Operation *root = convolution.root.getDefiningOp();
  Operation *user = root->getBlock()->findAncestorOpInBlock(*use.getOwner());
  return needsElements(use) && user && root->isBeforeInBlock(user);
}

namespace {

/// A tensor that some of the taps read.
struct Reading {
  /// Its index along time is the axis alone.
  Element element;
  /// Where in it each of those taps starts.
  SmallVector<std::pair<Linear, const Tap *>> taps;
  Sequence sequence;
  /// How much later its positions are than those of the first reading.
  optional<Linear> lead;
};

/// The samples before the first token, by how many tokens earlier they are.
using History = std::map<int64_t, Element>;

class Prover : public Convolution {
public:
  Prover(Solver &solver, const Element &whole, const Sum &sum)
      : Convolution{whole.value}, solver(solver), whole(whole), sum(sum) {}

  Error run();

private:
  Error chooseAxes();
  Error listReadings();
  Error alignReadings();
  Error orderTaps();
  Error findTokens();
  bool holdsTokens(const Piece &piece, const Linear &origin);
  Error readHistory(const Sequence &sequence, const Linear &origin,
                    const Linear &begin, const Linear &end, int64_t depth,
                    History &samples);
  void findNewState();
  void extendHistory(int64_t width);
  bool matchNewState(Value tensor);
  bool matchNewState(const Element &element, Symbol time);
  bool widens(Type type) const {
    Type own = whole.getType();
    return type == own || (own.isF32() && (type.isF16() || type.isBF16()));
  }
  Linear getLength() const { return solver.getAxisSize(axes.time); }
  int64_t getReach() const { return (weights.size() - 1) * dilation; }

  Solver &solver;
  const Element &whole;
  const Sum &sum;
  SmallVector<Reading, 1> readings;
  /// The reading of the newest tap, and where in it the first token is.
  const Reading *newest = nullptr;
  Linear start;
  /// Joins of several tensors of tokens.
  SmallVector<Value> kept;
  History known;
};

} // namespace

Error Prover::chooseAxes() {
  SmallVector<Symbol> others = getAxes(solver, whole);
  llvm::erase(others, sum.channel);
  optional<Symbol> time;
  bool isTimeKnown = false;
  for (const Tap &tap : sum.taps)
    if (optional<size_t> dim = findTimeDim(solver, sum, tap.sample)) {
      for (Symbol axis : solver.getAxes(tap.sample.indices[*dim]))
        time = axis;
      isTimeKnown = true;
      break;
    }
  // With one tap, any axis will do.
  if (!isTimeKnown && !others.empty())
    time = others.back();
  llvm::erase(others, time);
  if (others.size() > 1 || (time && time == sum.channel))
    return createStringError(
        "it has other axes than sequences, time and channels");
  axes = {others.empty() ? solver.addAxis(1) : others.front(),
          time ? *time : solver.addAxis(1),
          sum.channel ? *sum.channel : solver.addAxis(1)};
  return Error::success();
}

Error Prover::listReadings() {
  Symbol summed = std::exchange(axes.time, users.time);
  for (const Tap &tap : sum.taps) {
    Element element = tap.sample.substitute(summed, users.begin);
    optional<size_t> dim = tap.sample.findDim(summed);
    if (dim && tap.sample.indices[*dim].getFactor(summed) != 1)
      return createStringError("its stride is not 1");
    if (!dim)
      dim = findTimeDim(solver, sum, tap.sample);
    Linear first = 0;
    if (dim)
      first = std::exchange(element.indices[*dim], Linear::of(axes.time));
    if (first != solver.getOrigin(first))
      return createStringError("its taps differ along more than time");
    auto *reading = llvm::find_if(readings, [&](const Reading &other) {
      return other.element == element;
    });
    if (reading == readings.end())
      reading = &readings.emplace_back(Reading{element});
    reading->taps.emplace_back(first, &tap);
  }
  return Error::success();
}

/// Each shifted slice may have been padded by itself, or folded to a tensor
/// that was joined. Those that have a piece in common are one sequence.
Error Prover::alignReadings() {
  for (Reading &reading : readings) {
    reading.sequence = describe(solver, reading.element, axes.time, kept);
    reading.lead = &reading == readings.begin() ? optional<Linear>(0) : nullopt;
  }
  auto forEachLandmark = [&](Reading &reading, auto visit) {
    for (const Piece &piece : reading.sequence)
      if (piece.kind == Piece::Kind::Samples)
        visit(piece.element.substitute(axes.time, piece.begin), piece.begin);
  };
  SmallVector<Reading *> pending = {readings.begin()};
  while (!pending.empty()) {
    Reading &done = *pending.pop_back_val();
    forEachLandmark(done, [&](const Element &sample, const Linear &position) {
      for (Reading &other : readings)
        forEachLandmark(other, [&](const Element &same, const Linear &own) {
          if (other.lead || !(same == sample))
            return;
          other.lead = own - position + *done.lead;
          pending.push_back(&other);
        });
    });
  }
  if (!llvm::all_of(readings, [](const Reading &own) { return own.lead; }))
    return createStringError(
        "its taps do not read one sequence along one axis");
  return Error::success();
}

Error Prover::orderTaps() {
  std::map<int64_t, std::tuple<const Reading *, Linear, const Tap *>> byTime;
  for (const Reading &reading : readings)
    for (const auto &[first, tap] : reading.taps)
      if (optional<int64_t> time =
              (first - *reading.lead - readings[0].taps[0].first).getConstant();
          time && *time >= -maxHistory && *time <= maxHistory)
        byTime[*time] = {&reading, first, tap};
  int64_t oldest = byTime.begin()->first;
  int64_t reach = byTime.rbegin()->first - oldest;
  dilation = byTime.size() > 1 ? reach / (byTime.size() - 1) : 1;
  weights.clear();
  for (const auto &[time, entry] : byTime)
    if (time == oldest + static_cast<int64_t>(weights.size()) * dilation)
      weights.push_back(std::get<const Tap *>(entry)->weight);
  if (weights.size() != sum.taps.size() || reach > maxHistory)
    return createStringError("its taps are not evenly spaced within " +
                             Twine(maxHistory) + " samples");
  std::tie(newest, start, std::ignore) = byTime.rbegin()->second;
  return Error::success();
}

Error Prover::findTokens() {
  Linear end = start + getLength();
  SmallVector<const Piece *> touched;
  for (const Piece &piece : newest->sequence)
    if (!solver.isAtMost(piece.end, start) &&
        !solver.isAtMost(end, piece.begin))
      touched.push_back(&piece);
  if (touched.empty() || !llvm::all_of(touched, [](const Piece *piece) {
        return piece->kind == Piece::Kind::Samples;
      }))
    return createStringError("it is not causal: the newest tap of an output "
                             "that is used may read padding");
  if (touched.size() == 1) {
    tokens = touched[0]->element.substitute(axes.time,
                                            Linear::of(axes.time) + start);
    return Error::success();
  }
  // The tokens are the innermost tensor that has joined all these.
  ArrayRef<Value> joins = touched.front()->joins;
  size_t numShared =
      llvm::mismatch(joins, touched.back()->joins).first - joins.begin();
  kept.push_back(joins[numShared - 1]);
  return Error::success();
}

/// Whether `piece` has the tokens, where the first is at `origin`.
bool Prover::holdsTokens(const Piece &piece, const Linear &origin) {
  if (piece.kind != Piece::Kind::Samples)
    return false;
  Linear time = getLength() == 1 ? 0 : Linear::of(axes.time);
  Element own = piece.element.substitute(axes.time, time + origin);
  Element wanted = tokens.substitute(axes.time, time);
  return own.value == wanted.value &&
         llvm::all_of_zip(own.indices, wanted.indices,
                          [&](const Linear &lhs, const Linear &rhs) {
                            return solver.isEqual(lhs, rhs);
                          });
}

/// Checks a sequence that is read from `begin` to `end`, and has the first
/// token at `origin`. Adds to `samples` those up to `depth` before that.
Error Prover::readHistory(const Sequence &sequence, const Linear &origin,
                          const Linear &begin, const Linear &end, int64_t depth,
                          History &samples) {
  auto disagree = [] {
    return createStringError(
        "its taps do not read one sequence along one axis");
  };
  if (!solver.isAtMost(end, origin) &&
      llvm::none_of(sequence, [&](const Piece &piece) {
        return (solver.isAtMost(piece.begin, origin) ||
                solver.isAtMost(piece.begin, begin)) &&
               solver.isAtMost(end, piece.end) && holdsTokens(piece, origin);
      }))
    return disagree();

  for (int64_t age = 1; age <= depth; ++age) {
    Linear position = origin - age;
    if (solver.isAtMost(position + 1, sequence.front().begin))
      break;
    bool isRead = !solver.isAtMost(position + 1, begin) &&
                  !solver.isAtMost(end, position);
    const Piece *piece = llvm::find_if(sequence, [&](const Piece &own) {
      return solver.isAtMost(own.begin, position) &&
             solver.isAtMost(position + 1, own.end);
    });
    if (piece == sequence.end() || piece->kind == Piece::Kind::Filler) {
      if (!isRead)
        continue;
      return createStringError(piece == sequence.end()
                                   ? "the length of its history is not static"
                                   : "its padding is not +0");
    }
    Element sample = piece->element.substitute(axes.time, position);
    if (sample.value && !widens(sample.getType())) {
      if (!isRead)
        continue;
      return createStringError("its history is wider than its result");
    }
    if (isRead && !(samples.try_emplace(age, sample).first->second == sample))
      return disagree();
    samples.try_emplace(age, sample);
  }
  return Error::success();
}

/// `element` is of a tensor that may hold the last samples along `time`.
bool Prover::matchNewState(const Element &element, Symbol time) {
  int64_t width = *solver.getAxisSize(time).getConstant();
  optional<Element> source =
      findSource(solver, element.substitute(time, Linear::of(axes.time)));
  // The axis of the tokens may be shorter, but only its name counts here.
  Sequence sequence = describe(solver, *source, axes.time, kept);
  Linear origin = width - getLength();
  if (sequence.empty() || width < getReach() || width > maxHistory)
    return false;
  // Any other is just a use of the tokens.
  bool isAsWideAsOld = solver.isAtMost(sequence.front().begin + width, origin);
  if ((width > getReach() + 1 && !isAsWideAsOld) ||
      (origin == 0 && !isAsWideAsOld))
    return false;
  if (optional<size_t> dim = source->findDim(axes.time);
      dim ? source->indices[*dim].getFactor(axes.time) != 1 : width != 1)
    return false;
  History samples = known;
  if (errorToBool(readHistory(sequence, origin, 0, width, width, samples)))
    return false;
  known = samples;
  newState = element;
  stateTime = time;
  return true;
}

bool Prover::matchNewState(Value tensor) {
  Element element = spanWhole(solver, tensor);
  SmallVector<Symbol> own = getAxes(solver, element);
  SmallVector<Symbol> roles = llvm::filter_to_vector(
      std::array{axes.sequence, axes.channel},
      [&](Symbol axis) { return solver.getAxisSize(axis) != 1; });
  if (own.size() == roles.size())
    own.push_back(solver.addAxis(1));
  if (own.size() != roles.size() + 1)
    return false;
  // In each order, the last axis is taken for time.
  do {
    Element named = element;
    bool fits = solver.getAxisSize(own.back()).getConstant().has_value();
    for (auto [axis, role] : llvm::zip(own, roles)) {
      fits &=
          solver.isEqual(solver.getAxisSize(axis), solver.getAxisSize(role));
      named = named.substitute(axis, Linear::of(role));
    }
    if (fits && matchNewState(named, own.back()))
      return true;
    // A state of one sample may have its time in any dimension of size 1.
    for (auto [dim, index] : llvm::enumerate(named.indices))
      if (fits && index == 0 && solver.getAxisSize(own.back()) == 1) {
        Element along = named;
        along.indices[dim] = Linear::of(own.back());
        if (matchNewState(along, own.back()))
          return true;
      }
  } while (std::next_permutation(own.begin(), own.end()));
  return false;
}

/// Looks among the tensors that only move and join the tokens.
void Prover::findNewState() {
  constexpr size_t maxCandidates = 64;
  SetVector<Value> candidates;
  candidates.insert(tokens.value);
  for (size_t next = 0; next < std::min(candidates.size(), maxCandidates);
       ++next)
    for (OpOperand &use : Value(candidates[next]).getUses()) {
      Operation *user = getUser(use);
      if (user->getBlock() != root.getParentBlock() ||
          user->getNumResults() != 1 || sum.parts.contains(user) ||
          users.members.contains(user))
        continue;
      Value tensor = user->getResult(0);
      auto type = dyn_cast<RankedTensorType>(tensor.getType());
      if (!type || type.getEncoding() || !isa<FloatType>(type.getElementType()))
        continue;
      Element element = spanWhole(solver, tensor);
      if (findSource(solver, element)->value != tensor ||
          findJoinedDim(solver, element))
        candidates.insert(tensor);
    }
  for (Value tensor : llvm::reverse(llvm::drop_begin(candidates)))
    if (llvm::any_of(tensor.getUses(),
                     [&](OpOperand &use) { return isLaterUse(*this, use); }) &&
        matchNewState(tensor))
      return;
}

/// A sample that nothing reads may be anything. The program's own makes the
/// history one slice, and often its whole state.
void Prover::extendHistory(int64_t width) {
  for (int64_t age = getReach() + 1; age <= width && age > 2; ++age) {
    Element older = known[age - 1];
    const Element &newer = known[age - 2];
    if (known.count(age) != 0 || !older.value || older.value != newer.value)
      continue;
    for (auto [index, next] : llvm::zip_equal(older.indices, newer.indices)) {
      if (index == next)
        continue;
      if (next != index + 1 || index.getConstant().value_or(0) < 1)
        return;
      index = index - 1;
    }
    known[age] = older;
  }
}

Error Prover::run() {
  Type type = whole.getType();
  if (!type.isF32() && !type.isF16() && !type.isBF16())
    return createStringError("its type is not f32, f16 or bf16");
  if (Error error = chooseAxes())
    return error;
  optional<Users> found = Users::find(solver, whole, axes);
  if (!found)
    return createStringError(
        "the outputs that are used are not one stretch of time");
  users = *found;
  if (Error error = listReadings())
    return error;
  for (Symbol axis : {axes.sequence, axes.time, axes.channel})
    if (solver.getAxisSize(axis) == 0)
      return createStringError("it has no outputs");
  while (!tokens.value) {
    if (Error error = alignReadings())
      return error;
    if (Error error = orderTaps())
      return error;
    if (Error error = findTokens())
      return error;
  }
  if (!widens(tokens.getType()))
    return createStringError("its tokens are wider than its result");

  for (const Reading &reading : readings) {
    auto [first, last] =
        std::minmax_element(reading.taps.begin(), reading.taps.end(),
                            [](const auto &lhs, const auto &rhs) {
                              return (lhs.first - rhs.first).getOffset() < 0;
                            });
    Linear origin = start - *newest->lead + *reading.lead;
    if (Error error = readHistory(reading.sequence, origin, first->first,
                                  last->first + getLength(), getReach(), known))
      return error;
  }
  findNewState();
  int64_t width =
      newState ? *solver.getAxisSize(stateTime).getConstant() : getReach();
  extendHistory(width);
  for (int64_t age = width; age > 0; --age)
    history.push_back(known[age]);
  return Error::success();
}

Expected<Convolution> Convolution::match(Solver &solver, const Element &root,
                                         const Sum &sum) {
  Prover prover(solver, root, sum);
  if (Error error = prover.run())
    return error;
  return Convolution(std::move(prover));
}
