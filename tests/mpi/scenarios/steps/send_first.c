// Every member makes blocking sends before it receives any. The standard calls that unsafe, but TCP buffers
// them, so programs do it.
#include "tests/mpi/scenarios/left_out.h"
#include "tests/mpi/scenarios/steps/steps.h"
#include "tests/mpi/scenarios/support/calls.h"
#include "tests/mpi/scenarios/support/trace.h"

enum { kMostSends = 300 };

void send_first_step(const Team* team, Random random) {
  if (team->size == 1 || sending_first_is_left_out()) return;
  const int shift = between(&random, 1, team->size - 1);
  const int to = (team->me + shift) % team->size, from = (team->me + team->size - shift) % team->size;
  const int kinds = between(&random, 1, 3);
  int sizes[3], bytes = 0;
  Buffer buffers[3];
  for (int i = 0; i < kinds; i++) {
    sizes[i] = draw_size(&random, kLargestBufferedSend);
    buffers[i] = draw_buffer(branch(&random), 1, sizes[i]);
    bytes = sizes[i] > bytes ? sizes[i] : bytes;
  }
  int count = between(&random, 1, one_in(&random, 4) ? kMostSends : 4);
  if (count * bytes > kMostBufferedBytes) count = kMostBufferedBytes / bytes;
  const uint64_t seed = draw_seed(&random);
  trace("send first: %d messages of up to %d bytes to %d", count, bytes, to);
  for (int i = 0; i < count; i++) {
    store_pattern(&buffers[i % kinds], sizes[i % kinds], seed + (uint64_t)i * kMostRanks + team->me);
    call_send(kStandard, kBlocking, &buffers[i % kinds], to, i % 2, team->all);
  }
  trace("  receive them");
  for (int i = 0; i < count; i++) {
    Buffer* in = &buffers[i % kinds];
    MPI_Status status;
    clear(in);
    CHECK(outcome(MPI_Recv(start_of(in), in->count, in->type, from, MPI_ANY_TAG, team->all, &status)) ==
          MPI_SUCCESS);
    CHECK(describes(&status, from, i % 2, 1, sizes[i % kinds]));
    CHECK(holds_pattern(in, sizes[i % kinds], seed + (uint64_t)i * kMostRanks + from));
  }
  for (int i = 0; i < kinds; i++) free_buffer(&buffers[i]);
  MPI_Barrier(team->all);
}
