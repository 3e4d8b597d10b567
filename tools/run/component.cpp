#include "tools/run/component.hpp"

#include <fmt/core.h>

#include "stack/endpoint/settings.hpp"
#include "tools/process.hpp"

namespace sluice::tools {

namespace fs = std::filesystem;

fs::path components_folder() { return own_program().parent_path().parent_path() / "lib/sluice/open_mpi"; }

std::string find_component(const std::string& library) {
  const std::string script =
      fmt::format("{0}/find-component {1} {0}/*/{2} 2>/dev/null", shell_word(components_folder().native()),
                  shell_word(library), kComponentFile);
  return fs::path(output_of(script)).parent_path().filename();
}

std::string component_search_path(const std::string& name) {
  Words others = split(environment_value(kComponentPath), ':');
  std::erase_if(others, [](const fs::path& folder) { return folder.parent_path() == components_folder(); });
  // A path replaces the default one. These words are Open MPI's for the parts of that.
  if (others.empty()) others = {"SYS_DEFAULT", "USER_DEFAULT"};
  std::string path = components_folder() / name;
  for (const std::string& folder : others) path.append(":").append(folder);
  return path;
}

}  // namespace sluice::tools
