#include "tests/mpi/scenarios/support/trace.h"

#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/mpi/programs/check.h"

enum { kTraceSize = kMiB, kLineSize = 256 };

static char* text;
static atomic_size_t used;
static char hang_report[kLineSize];

static void report_hang(int signal_number) {
  const ssize_t written = write(STDERR_FILENO, hang_report, strlen(hang_report));
  _exit(written > 0 ? 1 : signal_number);
}

void open_trace(void) {
  char name[kLineSize];
  snprintf(name, sizeof name, "trace-%d", rank);
  const int file = open(name, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
  CHECK(file >= 0 && ftruncate(file, kTraceSize) == 0);
  text = mmap(NULL, kTraceSize, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  CHECK(text != MAP_FAILED);
  close(file);
  signal(SIGALRM, report_hang);
}

void begin_trace(long seed, int timeout_seconds) {
  alarm(timeout_seconds);
  snprintf(hang_report, sizeof hang_report, "rank %d: scenario %ld hangs\n", rank, seed);
  memset(text, 0, atomic_exchange(&used, 0));
  trace("scenario %ld", seed);
}

void trace(const char* format, ...) {
  char line[kLineSize];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  const size_t length = strlen(line);
  line[length] = '\n';
  const size_t place = atomic_fetch_add(&used, length + 1);
  CHECK(place + length < kTraceSize);
  memcpy(text + place, line, length + 1);
}
