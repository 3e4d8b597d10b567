#pragma once

#include <cstdint>
#include <functional>
#include <optional>

namespace sluice {

// What an endpoint's tag means to the MPI program.
struct MpiTag {
  std::optional<uint32_t> communicator;  // 0 is MPI_COMM_WORLD
  std::optional<int32_t> tag;            // none for MPI_ANY_TAG
  bool is_collective = false;
  bool is_answer = false;  // to a synchronous send with that tag
};

// How much of a program's waiting an endpoint can see, and how to read it.
struct TagReader {
  enum class Sight : uint8_t {
    kAll,
    kBetweenHosts,  // the library has shared memory of its own
    kNone,          // the library matches messages itself
  };

  Sight sight = Sight::kAll;
  // Takes a tag and its ignored bits. Gives nothing for what it does not know, which is then shown raw.
  std::function<std::optional<MpiTag>(uint64_t, uint64_t)> read = [](uint64_t, uint64_t) {
    return std::nullopt;
  };
};

}  // namespace sluice
