#include "mpi_adapter/mpich/tags.hpp"

#include <atomic>
#include <bit>

namespace sluice::mpich {
namespace {

std::atomic<uint64_t> declared_format;

// From the top: flags that a receive ignores, bits that part MPICH's own messages from the program's, the
// context and MPI's tag. The format has the first and the last of these set. The sender's rank is not here.
struct Packing {
  int tag_bits;
  int context_bits;
  uint64_t flags;

  std::optional<MpiTag> read(uint64_t bits, uint64_t ignore) const {
    constexpr uint64_t kAnswer = 1;
    constexpr uint64_t kCollective = 1;
    // Below a communicator's number, the context also says which of its parts is meant.
    constexpr int kCommunicatorPlace = 4;
    const uint64_t tag_mask = (uint64_t{1} << tag_bits) - 1;
    const uint64_t space = (bits & ~flags) >> (tag_bits + context_bits);
    const uint64_t context = bits >> tag_bits & ((uint64_t{1} << context_bits) - 1);
    if (space > kAnswer || (ignore != 0 && ignore != flags && ignore != (flags | tag_mask)))
      return std::nullopt;
    return MpiTag{.communicator = context >> kCommunicatorPlace,
                  .tag = (ignore & tag_mask) != 0 ? std::nullopt : std::optional<int32_t>(bits & tag_mask),
                  .is_collective = (context & kCollective) != 0,
                  .is_answer = space == kAnswer};
  }
};

std::optional<Packing> packing_of(uint64_t format) {
  const int tag_bits = std::countr_one(format);
  if (tag_bits < 15 || tag_bits > 31) return std::nullopt;
  const uint64_t flags = format >> tag_bits << tag_bits;
  for (const int context_bits : {16, 20}) {
    // Older releases part their messages with one bit, and newer ones with three.
    for (const int space_bits : {1, 3}) {
      if (std::countr_zero(flags) == tag_bits + context_bits + space_bits)
        return Packing{tag_bits, context_bits, flags};
    }
  }
  return std::nullopt;
}

}  // namespace

void note_tag_format(uint64_t format) {
  if (format != 0) declared_format = format;
}

uint64_t noted_tag_format() { return declared_format; }

TagReader tag_reader(uint64_t format, bool shares_memory) {
  TagReader reader{shares_memory ? TagReader::Sight::kBetweenHosts : TagReader::Sight::kAll};
  if (const std::optional<Packing> packing = packing_of(format))
    reader.read = [packing = *packing](uint64_t bits, uint64_t ignore) { return packing.read(bits, ignore); };
  return reader;
}

}  // namespace sluice::mpich
