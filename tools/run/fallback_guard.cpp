#include "tools/run/fallback_guard.hpp"

#include <algorithm>
#include <array>

#include "stack/settings/settings.hpp"

namespace sluice::tools {
namespace {

constexpr std::array kChoosers{"OMPI_MCA_pml", "FI_PROVIDER", "UCX_TLS"};
constexpr std::array kCauses{"sluice_env_failed", "sluice_cannot_start"};

std::string saved(const char* variable) { return std::string("SLUICE_SAVED_") + variable; }

bool holds_guard(const char* variable) {
  return std::ranges::count(kCauses, environment_value(variable)) != 0;
}

}  // namespace

Variables guard_choices(GuardCause cause) {
  Variables variables;
  for (const char* name : kChoosers) variables[name] = kCauses.at(static_cast<size_t>(cause));
  return variables;
}

Variables guard_variables(GuardCause cause) {
  Variables variables = guard_choices(cause);
  for (const char* name : kChoosers) {
    if (!holds_guard(name)) variables[saved(name)] = environment_value(name);
  }
  return variables;
}

bool is_guarded() { return std::ranges::all_of(kChoosers, holds_guard); }

Variables unguard_variables() {
  Variables variables;
  for (const char* name : kChoosers) {
    if (holds_guard(name)) variables[name] = environment_value(saved(name).c_str());
    variables[saved(name)] = "";
  }
  return variables;
}

}  // namespace sluice::tools
