#include "driver/dpdk/eal.hpp"

#include <dlfcn.h>
#include <link.h>
#include <rte_alarm.h>
#include <rte_devargs.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_log.h>
#include <sched.h>
#include <syslog.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <future>
#include <optional>
#include <thread>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "driver/host/descriptor.hpp"

namespace sluice::dpdk {
namespace {

// DPDK's thread may log while the process exits, so this is never destroyed.
struct Log {
  std::mutex mutex;
  std::string first_error;
};

Log& log() {
  static Log& instance = *new Log;
  return instance;
}

ssize_t write_log(void* /*cookie*/, const char* text, size_t size) {
  const std::lock_guard lock(log().mutex);
  if (log().first_error.empty()) log().first_error = trimmed({text, size});
  return static_cast<ssize_t>(size);
}

std::vector<std::string> eal_arguments(bool with_pci) {
  std::vector<std::string> arguments = {"sluice", "--no-telemetry", "--log-level=error",
                                        fmt::format("--lcores=0@{}", sched_getcpu())};
  // A list that allows only a device that cannot exist keeps DPDK from taking every one that it finds.
  arguments.emplace_back(with_pci ? "--allow=ffff:ff:1f.7" : "--no-pci");
  if (with_pci && has_free_hugepages()) {
    arguments.emplace_back("--in-memory");
  } else {
    arguments.insert(arguments.end(), {"--no-huge", "--no-shconf", "--iova-mode=va", "-m",
                                       std::to_string(kMemoryWithoutHugepages >> 20)});
  }
  return arguments;
}

// DPDK makes a directory under this one even when it has nothing to put there, but carries on if it cannot.
class NoRuntimeDirectory {
 public:
  NoRuntimeDirectory() {
    if (const char* value = getenv(kVariable)) before_ = value;
    setenv(kVariable, "/dev/null", 1);
  }
  ~NoRuntimeDirectory() { before_ ? setenv(kVariable, before_->c_str(), 1) : unsetenv(kVariable); }

 private:
  static constexpr const char* kVariable = "RUNTIME_DIRECTORY";
  std::optional<std::string> before_;
};

// DPDK loads every driver that is installed, and gives up if one fails. An MPI from conda brings its own
// libibverbs, which fits only the vendor libraries beside it, so those must be the ones that DPDK finds
// loaded.
void load_vendor_libraries_of_loaded_verbs() {
  void* verbs = dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD);
  link_map* file = nullptr;
  if (verbs == nullptr || dlinfo(verbs, RTLD_DI_LINKMAP, static_cast<void*>(&file)) != 0) return;
  for (const char* name : {"libmlx4.so.1", "libmlx5.so.1", "libmana.so.1"}) {
    dlopen(std::filesystem::path(file->l_name).replace_filename(name).c_str(), RTLD_LAZY);
  }
}

// Returns why it failed, if it did.
std::optional<std::string> initialise(bool with_pci) {
  load_vendor_libraries_of_loaded_verbs();
  rte_openlog_stream(fopencookie(nullptr, "w", {.write = write_log}));
  std::vector<std::string> arguments = eal_arguments(with_pci);
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);

  const NoRuntimeDirectory no_directory;
  const int result = rte_eal_init(static_cast<int>(arguments.size()), argv.data());
  const int error = rte_errno;
  closelog();       // DPDK has opened syslog under its own name
  take_failure(0);  // the first complaint is about the directory
  return result < 0 ? std::optional(error_text(error)) : std::nullopt;
}

// DPDK pins the thread that starts it, and its own thread inherits that one's signal mask. So a thread that
// takes no signals starts it, and ends.
std::optional<std::string> initialise_aside(bool with_pci) {
  std::optional<std::string> failure;
  std::thread([&] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    failure = initialise(with_pci);
  }).join();
  return failure;
}

}  // namespace

bool has_free_hugepages() {
  std::ifstream memory("/proc/meminfo");
  for (std::string word; memory >> word;) {
    if (long count = 0; word == "HugePages_Free:" && memory >> count) return count > 0;
  }
  return false;
}

void start_eal(bool with_pci) {
  static const bool started_with_pci = with_pci;
  static const ProcessGuard starter;
  static const std::optional<std::string> failure = initialise_aside(with_pci);
  if (failure) {
    throw Error(
        "DPDK cannot start: {}; check \"ulimit -a\" and that the program does not start DPDK itself, "
        "or use --driver udp",
        *failure);
  }
  if (starter.in_forked_child()) {
    throw Error(
        "DPDK was started before this process forked; open the endpoint after exec, or use --driver udp");
  }
  if (with_pci && !started_with_pci) {
    throw Error("DPDK is already running in this process without PCI devices; open the PCI device first");
  }
}

void require_device_driver(const std::string& device) {
  start_eal(false);
  rte_devargs parsed{};
  if (rte_devargs_parse(&parsed, device.c_str()) != 0) {
    throw Error("DPDK has no driver for {}; check its name, and install its package (librte-net-*)", device);
  }
  std::free(parsed.data);
}

std::unique_lock<std::recursive_mutex> lock_control_path() {
  static std::recursive_mutex mutex;
  return std::unique_lock(mutex);
}

std::string take_failure(int error_number) {
  const std::lock_guard lock(log().mutex);
  const std::string line = std::exchange(log().first_error, {});
  return line.empty() ? error_text(error_number) : in_quotes(line);
}

void run_on_interrupt_thread(const std::function<void()>& task) {
  using Job = std::packaged_task<void()>;
  auto* job = new Job(task);
  std::future<void> done = job->get_future();
  const auto run = [](void* pointer) { (*std::unique_ptr<Job>(static_cast<Job*>(pointer)))(); };
  if (rte_eal_alarm_set(1, run, job) != 0) run(job);
  done.get();
}

}  // namespace sluice::dpdk
