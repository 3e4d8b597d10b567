#include "tools/transport_choice.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"
#include "stack/endpoint/settings.hpp"
#include "tools/open_mpi.hpp"

namespace sluice::tools {
namespace {

// Open MPI and libfabric both take a list of the names allowed or, after a "^", of those left out.
bool allows(std::string_view list, std::string_view name) {
  list = trimmed(list);
  if (list.empty()) return true;
  const bool negated = list.starts_with('^');
  const Words names = split(list.substr(negated ? 1 : 0), ',');
  return negated !=
         std::any_of(names.begin(), names.end(), [&](auto& item) { return trimmed(item) == name; });
}

struct Choice {
  const char* variable;
  std::string_view value;  // the only name allowed, or "^" and one that must be left out

  bool excludes() const { return value.starts_with('^'); }

  // Whether `list` leaves no way round Sluice.
  bool is_kept_by(std::string_view list) const {
    return excludes() ? !allows(list, value.substr(1)) : list == value;
  }

  // Whether we may put our value in the place of `list` without going against the user.
  bool may_replace(std::string_view list) const {
    return excludes() ? trimmed(list).empty() || trimmed(list).starts_with('^') : allows(list, value);
  }
};

// osc/ucx would carry one-sided traffic itself. Debian also turns off osc/pt2pt, which carries it over us.
constexpr std::array kChoices{Choice{"OMPI_MCA_pml", "cm"}, Choice{"OMPI_MCA_mtl", "ofi"},
                              Choice{"OMPI_MCA_mtl_ofi_provider_include", "sluice"},
                              Choice{"OMPI_MCA_osc", "^ucx"}, Choice{"FI_PROVIDER", "sluice"}};

Error conflict(const Choice& choice, std::string_view value, std::string_view cure) {
  std::string_view name = choice.variable;
  if (name.starts_with(kParameterPrefix)) name.remove_prefix(kParameterPrefix.size());
  return Error("{} is set to {}, which lets MPI go round Sluice (it needs {}); {}", name, in_quotes(value),
               choice.value, cure);
}

}  // namespace

Variables transport_choice() {
  Variables variables;
  for (const Choice& choice : kChoices) {
    const std::string inherited = environment_value(choice.variable);
    if (choice.is_kept_by(inherited)) {
      variables[choice.variable] = inherited;
    } else if (choice.may_replace(inherited)) {
      variables[choice.variable] = choice.value;
    } else {
      throw conflict(choice, inherited, fmt::format("unset {}", choice.variable));
    }
  }
  return variables;
}

void check_launcher_options(const Words& command) {
  const Variables given = launcher_variables(command);
  for (const Choice& choice : kChoices) {
    const auto found = given.find(choice.variable);
    if (found != given.end() && !choice.is_kept_by(found->second)) {
      throw conflict(choice, found->second, "take it off the command line");
    }
  }
}

void check_choice_arrived() {
  for (const Choice& choice : kChoices) {
    const std::string value = environment_value(choice.variable);
    if (!choice.is_kept_by(value)) {
      throw conflict(choice, value, "take it out of the launcher's options and the environment");
    }
  }
}

}  // namespace sluice::tools
