#include "tools/doctor/launcher.hpp"

#include <dlfcn.h>
#include <pmix.h>

#include <atomic>
#include <thread>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

namespace sluice::tools {
namespace {

// Longer than any driver takes to start or to give up.
constexpr auto kTimeout = 45s;

// Static, since the library may still answer after we have given up.
constexpr pmix_status_t kPending = 1;
std::atomic<pmix_status_t> fence_status;

template <class Function>
Function* pmix_function(const char* name) {
  static void* const library = dlopen("libpmix.so.2", RTLD_NOW | RTLD_GLOBAL);
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr) {
    throw Error("cannot load PMIx: {}; install libpmix2, or add its folder to LD_LIBRARY_PATH",
                in_quotes(dlerror()));
  }
  return reinterpret_cast<Function*>(function);
}
#define SLUICE_PMIX(name) pmix_function<decltype(name)>(#name)

void check(pmix_status_t status) {
  if (status == PMIX_SUCCESS) return;
  throw Error(
      "cannot talk to the launcher: {}; start `sluice doctor` on every rank, with mpirun or srun --mpi=pmix",
      SLUICE_PMIX(PMIx_Error_string)(status));
}

struct Release {
  void operator()(pmix_value_t* value) const {
    if (value->type == PMIX_STRING) std::free(value->data.string);
    std::free(value);
  }
};

void fence(const std::function<void()>& meanwhile) {
  static pmix_info_t collect{.key = PMIX_COLLECT_DATA, .value = {.type = PMIX_BOOL, .data = {.flag = true}}};
  fence_status = kPending;
  const pmix_status_t status = SLUICE_PMIX(PMIx_Fence_nb)(
      nullptr, 0, &collect, 1, [](pmix_status_t result, void*) { fence_status = result; }, nullptr);
  if (status == PMIX_OPERATION_SUCCEEDED) return;
  check(status);
  for (const auto deadline = steady_now() + kTimeout; fence_status == kPending;) {
    if (steady_now() > deadline) {
      throw Error("not every rank has answered in {} s; check the launcher's own network", kTimeout.count());
    }
    meanwhile ? meanwhile() : std::this_thread::sleep_for(1ms);
  }
  check(fence_status);
}

}  // namespace

struct Launcher::Impl {
  std::unique_ptr<pmix_value_t, Release> get(pmix_rank_t rank, const char* key, pmix_data_type_t type) const {
    pmix_proc_t owner = self;
    owner.rank = rank;
    pmix_value_t* value = nullptr;
    check(SLUICE_PMIX(PMIx_Get)(&owner, key, nullptr, 0, &value));
    std::unique_ptr<pmix_value_t, Release> owned(value);
    if (value->type != type) check(PMIX_ERR_TYPE_MISMATCH);
    return owned;
  }

  pmix_proc_t self{};
  uint32_t size = 0;
  unsigned round = 0;
};

Launcher::Launcher() : impl_(std::make_unique<Impl>()) {
  check(SLUICE_PMIX(PMIx_Init)(&impl_->self, nullptr, 0));
  impl_->size = impl_->get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32)->data.uint32;
}

// NOLINTNEXTLINE(bugprone-exception-escape): a library that has PMIx_Init has PMIx_Finalize
Launcher::~Launcher() {
  // After a failure, a goodbye could wait for a launcher that is not there.
  if (std::uncaught_exceptions() == 0) SLUICE_PMIX(PMIx_Finalize)(nullptr, 0);
}

size_t Launcher::rank() const { return impl_->self.rank; }

Words Launcher::gather(const std::string& own, const std::function<void()>& meanwhile) {
  const std::string key = fmt::format("sluice.doctor.{}", impl_->round++);
  std::string text = ":" + own;  // PMIx turns an empty text into a null pointer
  pmix_value_t value{.type = PMIX_STRING, .data = {.string = text.data()}};
  check(SLUICE_PMIX(PMIx_Put)(PMIX_GLOBAL, key.c_str(), &value));
  check(SLUICE_PMIX(PMIx_Commit)());
  fence(meanwhile);
  Words texts;
  for (pmix_rank_t rank = 0; rank < impl_->size; ++rank) {
    texts.emplace_back(impl_->get(rank, key.c_str(), PMIX_STRING)->data.string + 1);
  }
  return texts;
}

}  // namespace sluice::tools
