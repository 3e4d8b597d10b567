#pragma once

#include <cstdio>

#include "base/error.hpp"
#include "driver/host/descriptor.hpp"

namespace sluice::tools {

// To standard output. Throws Error, so that a full disk does not pass for a short result.
inline void print(const std::string& text, bool flush) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && (!flush || std::fflush(stdout) == 0))
    return;
  throw Error("cannot print the result: {}", error_text());
}

}  // namespace sluice::tools
