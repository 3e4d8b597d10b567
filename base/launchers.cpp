#include "base/launchers.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>

#include "base/text.hpp"

namespace sluice {

std::string_view pmi_descriptor() {
  const char* value = std::getenv("PMI_FD");
  return value ? value : "";
}

void await_reader_of_reports() {
  constexpr int kMostMilliseconds = 250;
  if (pmi_descriptor().empty()) return;
  int unread = 0;
  for (int i = 0; i < kMostMilliseconds && ioctl(STDERR_FILENO, FIONREAD, &unread) == 0 && unread > 0; i++)
    usleep(1000);
}

void report_failure(std::string_view line) {
  report(line);
  await_reader_of_reports();
}

}  // namespace sluice
