#include <sys/prctl.h>

#include <csignal>

#include "base/text.hpp"
#include "tests/unit/driver/support.hpp"

namespace {

// The other rank of the memif tests. It sends every packet back, and closes straight after an empty one.
int echo_on_memif() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  sluice::Node node("memif", sluice::PortRange{7000, 7000});
  while (node.await(1)) {
    for (const sluice::Buffer& bytes : std::exchange(node.inbox, {})) {
      node.send({{node.last_sender, bytes}});
      if (bytes.empty()) return 0;
    }
  }
  return 1;
}

// For tests/vm, which reads the message.
int try_to_open(const std::string& spec) {
  const std::string error = sluice::error_of([&] { sluice::Node{spec}; });
  if (!error.empty()) sluice::report(error);
  return error.empty() ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc == 2 && std::string_view(argv[1]) == "echo-on-memif") return echo_on_memif();
  if (argc == 3 && std::string_view(argv[1]) == "open") return try_to_open(argv[2]);
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
