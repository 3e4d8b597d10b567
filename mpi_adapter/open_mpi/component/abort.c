#include "abort.h"

#include "open_mpi.h"

_Noreturn void abort_job(const char* format, ...) {
  char line[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  fprintf(stderr, "sluice: ending the job: %s\n", line);
  ompi_mpi_abort(NULL, EXIT_FAILURE);
  _Exit(EXIT_FAILURE);  // it returns if another thread is aborting already
}
