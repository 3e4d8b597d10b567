#pragma once

#include <stdexcept>
#include <utility>

#include "base/format.hpp"

namespace sluice {

// A failure to show to the user: one line, with the cause and then the cure. Never thrown on the fast path.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

}  // namespace sluice
