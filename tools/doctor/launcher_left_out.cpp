// In place of launcher.cpp, in a build without PMIx.
#include "base/error.hpp"
#include "tools/doctor/launcher.hpp"

namespace sluice::tools {
namespace {

[[noreturn]] void refuse() {
  throw Error(
      "this Sluice was built without PMIx, which the test of pairs needs; build it with "
      "-DSLUICE_WITH_PMIX=ON, "
      "or run `sluice doctor` on each host without a launcher");
}

}  // namespace

struct Launcher::Impl {};

Launcher::Launcher() { refuse(); }
Launcher::~Launcher() = default;
size_t Launcher::rank() const { refuse(); }
Words Launcher::gather(const std::string& /*own*/, const std::function<void()>& /*meanwhile*/) { refuse(); }

}  // namespace sluice::tools
