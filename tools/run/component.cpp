#include "tools/run/component.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "stack/settings/settings.hpp"
#include "tools/process.hpp"

namespace sluice::tools {

namespace fs = std::filesystem;

fs::path components_folder() { return install_prefix() / "lib/sluice/open_mpi"; }

namespace {

// `components` is for the shell to expand.
fs::path first_that_fits(const std::string& components, const std::string& library) {
  return output_of(fmt::format("{} {} {} 2>/dev/null",
                               shell_word((components_folder() / "find-component").native()),
                               shell_word(library), components));
}

}  // namespace

bool fits(const fs::path& component, const std::string& library) {
  return !first_that_fits(shell_word(component.native()), library).empty();
}

std::string find_component(const std::string& library) {
  const std::string all = shell_word(components_folder().native()) + "/*/" + kComponentFile;
  return first_that_fits(all, library).parent_path().filename();
}

fs::path internal_headers(const std::string& wrapper) {
  const std::string folders = output_of(shell_word(wrapper) + " --showme:incdirs 2>/dev/null");
  if (trimmed(folders).empty() || !trimmed(folders).starts_with('/')) {
    throw Error("{} is not Open MPI's compiler; name its mpicc. Other libraries need no component",
                in_quotes(wrapper));
  }
  for (const fs::path folder : split(trimmed(folders), ' ')) {
    for (const fs::path& each : {folder, folder / "openmpi"}) {
      if (fs::exists(each / "ompi/mca/pml/pml.h")) return each;
    }
  }
  return {};
}

std::string component_search_path(const std::string& name) {
  Words others = split(environment_value(kComponentPath), ':');
  std::erase_if(others, [](const fs::path& folder) { return folder.parent_path() == components_folder(); });
  // A path replaces the default one. These words are Open MPI's for the parts of that.
  if (others.empty()) others = {"SYS_DEFAULT", "USER_DEFAULT"};
  // Open MPI stops at the first folder that is missing. With ours first, mpirun's daemon would die without a
  // word on a host that lacks Sluice, and mpirun would wait for it for ever.
  const auto may_be_missing = [](const std::string& folder) {
    return !folder.starts_with("SYS") && !fs::is_directory(folder);
  };
  others.insert(std::ranges::find_if(others, may_be_missing), components_folder() / name);
  return fmt::format("{}", fmt::join(others, ":"));
}

}  // namespace sluice::tools
