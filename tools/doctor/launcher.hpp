#pragma once

#include <functional>
#include <memory>

#include "stack/settings/settings.hpp"
#include "tools/command.hpp"

namespace sluice::tools {

// The ranks of a launch, which talk through the launcher's own channels (PMIx) and so do not depend on the
// network under test. The library is loaded only here. Every call throws Error.
class Launcher {
 public:
  static bool is_present() { return !environment_value("PMIX_RANK").empty(); }

  Launcher();
  ~Launcher();

  size_t rank() const;

  // Gives every rank's text, once all have called it. It calls `meanwhile` again and again as it waits.
  Words gather(const std::string& own, const std::function<void()>& meanwhile = {});

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace sluice::tools
