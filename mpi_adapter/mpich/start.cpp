#include "mpi_adapter/mpich/start.hpp"

#include <atomic>
#include <cstdlib>
#include <optional>

#include "base/launchers.hpp"
#include "base/text.hpp"
#include "mpi_adapter/loaded_mpi.hpp"
#include "stack/settings/settings.hpp"

namespace sluice::mpich {
namespace {

// MPI_THREAD_MULTIPLE in MPICH's own ABI and in the standard one. Each refuses the other's.
constexpr int kThreadMultiple = 3;
constexpr int kStandardThreadMultiple = 4096;

std::atomic<bool> has_started;

bool is_set(const char* variable) { return !environment_value(variable).empty(); }

std::optional<LoadedMpi> find_mpich() {
  LoadedMpi library = LoadedMpi::of_caller();
  if (library.family() != LoadedMpi::Family::kMpich) return std::nullopt;
  return library;
}

template <class... Args>
bool succeeds(const LoadedMpi& library, const char* name, Args... args) {
  auto* function = reinterpret_cast<int (*)(Args...)>(library.find(name));
  return function != nullptr && function(args...) == 0;
}

// Through MPI's tool interface. That stays open: MPICH's MPI_T_finalize frees settings that MPI still uses.
void set_abort_by_signal(const LoadedMpi& library, int value) {
  constexpr const char* kSetting = "MPIR_CVAR_COREDUMP_ON_ABORT";
  const bool is_ours = environment_value(kAbortVariable) == kAbortDuringStart && !is_set(kSetting) &&
                       !is_set("MPIR_PARAM_COREDUMP_ON_ABORT");
  if (!is_ours) return;
  int provided = 0;
  int index = 0;
  int count = 0;
  void* handle = nullptr;
  const auto open = [&](int level) { return succeeds(library, "PMPI_T_init_thread", level, &provided); };
  if ((open(kThreadMultiple) || open(kStandardThreadMultiple)) &&
      succeeds(library, "PMPI_T_cvar_get_index", kSetting, &index) &&
      succeeds(library, "PMPI_T_cvar_handle_alloc", index, static_cast<void*>(nullptr), &handle, &count)) {
    succeeds(library, "PMPI_T_cvar_write", handle, &value);
    succeeds(library, "PMPI_T_cvar_handle_free", &handle);
  }
}

void cancel_slurm_step() {
  // Hydra, which may itself run in a step, sets MPI_LOCALRANKID.
  if (pmi_descriptor().empty() || !is_set("SLURM_STEP_ID") || is_set("MPI_LOCALRANKID")) return;
  // NOLINTNEXTLINE(bugprone-command-processor): a fixed command
  if (std::system(kCancelSlurmStep) != 0) report("cannot end the other tasks; cancel the step with scancel");
}

}  // namespace

void note_endpoint_opened() {
  const auto library = find_mpich();
  if (library && !has_started.exchange(true)) set_abort_by_signal(*library, 0);
}

void note_endpoint_failed() {
  if (!has_started && find_mpich()) cancel_slurm_step();
}

void note_peer_refused() {
  const auto library = find_mpich();
  int initialized = 0;
  if (!library || !succeeds(*library, "PMPI_Initialized", &initialized) || initialized != 0) return;
  set_abort_by_signal(*library, 1);
  cancel_slurm_step();
}

}  // namespace sluice::mpich
