#include "tools/run/container.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "base/format.hpp"
#include "tools/run/fallback_guard.hpp"
#include "tools/run/mpi_library.hpp"

namespace sluice::tools {
namespace {

using Span = std::span<const std::string>;

// A command of the form NAME [VERB] [OPTION...] IMAGE PROGRAM. The lists have spaces between their words.
struct Runtime {
  std::string_view names;
  std::string_view verb;
  std::string_view switches;
  std::string_view options_with_value;
  bool has_entry_point;  // the words after the image may be the arguments of a program that the image names
};

constexpr std::array kRuntimes{
    Runtime{"apptainer singularity", "exec",
            "-c -C -e -f -i -p -u -w --cleanenv --compat --contain --containall --fakeroot --ipc --no-eval "
            "--no-home --no-init --no-privs --nv --nvccli --pid --rocm --sharens --unsquash --userns "
            "--writable --writable-tmpfs",
            "-B -H -o -S -W --app --bind --cwd --env --env-file --home --mount --no-mount --overlay --pwd "
            "--scratch --workdir",
            false},
    Runtime{"ch-run", "", "-t -w -W --home --join --no-passwd --private-tmp --write --write-fake",
            "-b -c -g -u --bind --cd --gid --uid", false},
    Runtime{"enroot", "start", "-r -w --root --rw", "-c -e -m --conf --env --mount", true},
    Runtime{"docker podman", "run", "-i -it -t --env-host --init --interactive --privileged --rm --tty",
            "-e -u -v -w --cap-add --device --env --env-file --gpus --ipc --mount --name --net --network "
            "--pid --security-opt --shm-size --ulimit --user --userns --volume --workdir",
            true}};

// $1 is Sluice's folder. It looks where MPI will, since the image may have set paths of its own. Only a rank
// of PMIx can be Open MPI's. The subshell keeps our variables from the program.
constexpr const char* kCheck =
    R"sh((say() {{ echo "sluice: on $(uname -n): the container $1" >&2; }}; )sh"
    R"sh(case ${{PMIX_RANK:+$OMPI_MCA_pml:$OMPI_MCA_btl}}/$FI_PROVIDER in )sh"
    R"sh(sluice:*) file=mca_pml_sluice.so folders=$OMPI_MCA_mca_base_component_path;; )sh"
    R"sh(/sluice|cm:*/sluice|ob1:*ofi/sluice) file=libsluice-fi.so folders=$FI_PROVIDER_PATH;; )sh"
    R"sh(*/sluice_*) exit 0;; )sh"  // already guarded, with a line that says why
    R"sh(*) say "drops or changes Sluice's variables, so MPI cannot start in it; pass the whole )sh"
    R"sh(environment in, and let the image set neither FI_PROVIDER nor OMPI_MCA_pml"; exit 1;; esac; )sh"
    R"sh(IFS=:; for folder in $folders; do [ -e "$folder/$file" ] && exit 0; done; )sh"
    R"sh([ -z "$folders" ] || say "lacks the Sluice in $1, so MPI cannot start in it; {cure}") || )sh"
    R"sh(export{guard}; shift; exec "$@")sh";

Words check_step() {
  std::string guard;
  for (const auto& [name, value] : guard_choices(GuardCause::kCannotStart))
    guard += fmt::format(" {}={}", name, value);
  const std::filesystem::path prefix = install_prefix();
  // The host's /usr would hide the image's own.
  const char* cure = prefix == "/usr" || prefix == "/usr/local"
                         ? "install Sluice at that path in the image"
                         : "mount that folder in the container, or install Sluice at that path in the image";
  return {"/bin/sh", "-c", fmt::format(kCheck, fmt::arg("cure", cure), fmt::arg("guard", guard)), "sh",
          prefix};
}

bool is_among(std::string_view word, std::string_view list) {
  return std::ranges::count(split(list, ' '), word) != 0;
}

std::string name_of(const std::string& program) { return std::filesystem::path(program).filename(); }

const Runtime* runtime_named(const std::string& word) {
  const auto* found =
      std::ranges::find_if(kRuntimes, [&](auto& each) { return is_among(name_of(word), each.names); });
  return found == kRuntimes.end() ? nullptr : found;
}

// Empty after an option that we do not know, since the image cannot then be told from a value.
Span after_options(Span words, const Runtime& runtime) {
  while (!words.empty() && words.front().starts_with('-')) {
    const std::string& option = words.front();
    const bool is_whole = is_among(option, runtime.switches) ||
                          (option.starts_with("--") && option.find('=') != std::string::npos);
    if (!is_whole && (words.size() < 2 || !is_among(option, runtime.options_with_value))) return {};
    words = words.subspan(is_whole ? 1 : 2);
  }
  return words;
}

// Empty unless `words` begin with `word`.
Span after(std::string_view word, Span words) {
  return !words.empty() && words.front() == word ? words.subspan(1) : Span{};
}

// The program and its arguments among the words that follow the runtime's name. Empty if in doubt.
Span program_in(Span words, const Runtime& runtime) {
  const Span image = after_options(runtime.verb.empty() ? words : after(runtime.verb, words), runtime);
  if (image.empty()) return {};
  // Without that word, ch-run would take the step's option for its own.
  const Span program = runtime.names == "ch-run" ? after("--", image.subspan(1)) : image.subspan(1);
  if (program.empty() || program.front().starts_with('-')) return {};
  if (runtime.has_entry_point && !(is_program(program.front()) && mpi_library_of(program.front()))) return {};
  return program;
}

// Where the step goes in one program's part of a launcher's command.
std::optional<size_t> place_of_check(Span words) {
  const auto start = std::ranges::find_if(words, runtime_named);
  if (start == words.end()) return std::nullopt;
  // The container's own Sluice sets everything anew.
  if (std::any_of(start, words.end(), [](auto& word) { return name_of(word) == "sluice"; }))
    return std::nullopt;
  // A wrapper that hands on its arguments without quotes would tear the step apart.
  for (auto word = words.begin(); word != start; ++word) {
    const bool is_value =
        word != words.begin() && (word[-1].ends_with("-exec") || word[-1].ends_with("_agent"));
    const std::string name = name_of(*word);
    const bool is_safe = is_among(name.substr(0, name.find('.')), "env mpiexec mpirun orterun prterun srun");
    if (!is_value && !is_safe && is_program(find_rank_program(*word))) return std::nullopt;
  }
  const Span program = program_in({start + 1, words.end()}, *runtime_named(*start));
  return program.empty() ? std::nullopt : std::optional(words.size() - program.size());
}

}  // namespace

Words with_container_check(Words command) {
  for (auto part = command.begin(); part != command.end();) {
    auto end = std::find(part, command.end(), ":");
    if (const auto place = place_of_check({part, end})) {
      const Words step = check_step();
      const auto inserted = command.insert(part + static_cast<ptrdiff_t>(*place), step.begin(), step.end());
      end = std::find(inserted, command.end(), ":");
    }
    part = end == command.end() ? end : end + 1;
  }
  return command;
}

}  // namespace sluice::tools
