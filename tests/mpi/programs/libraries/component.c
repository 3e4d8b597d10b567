// component CASE...: what a pml has to get right by itself, beyond moving messages.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/mpi/programs/check.h"

enum { kBuffered = 32 * kKiB };

// Open MPI gives the next communicator the context of the one that was freed.
static void leftovers(void) {
  for (int round = 0; round < 20; round++) {
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    int got = -1;
    MPI_Sendrecv(&round, 1, MPI_INT, peer, 0, &got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm,
                 MPI_STATUS_IGNORE);
    CHECK(got == round);
    MPI_Send(&round, 1, MPI_INT, peer, 0, comm);
    MPI_Probe(peer, 0, comm, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
  }
}

// The answer shows that the message has arrived, so its room must be free for the next.
static void attached(void) {
  enum { kSmall = 60 * kKiB, kLarge = 200 * kKiB };
  char* data = allocate(kLarge);
  char* room = allocate(kLarge + MPI_BSEND_OVERHEAD);
  for (int round = 0; round < 50; round++) {
    const int size = round == 0 ? kSmall : kLarge;
    if (round == 1) MPI_Buffer_attach(room, kLarge + MPI_BSEND_OVERHEAD);
    if (rank == 0) {
      fill(data, size, round);
      MPI_Bsend(data, size, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
      blank(data, size);
      MPI_Recv(NULL, 0, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
      MPI_Recv(data, size, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      CHECK(holds(data, size, round));
      MPI_Send(NULL, 0, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
    }
  }
  MPI_Buffer_detach((void*)&room, &(int){0});
  // After this failure ob1 delivers nothing more on the communicator.
  MPI_Comm last;
  MPI_Comm_dup(MPI_COMM_WORLD, &last);
  MPI_Comm_set_errhandler(last, MPI_ERRORS_RETURN);
  CHECK(MPI_Bsend(data, kLarge, MPI_BYTE, peer, 0, last) != MPI_SUCCESS);
  free(room);
  free(data);
}

static void largest_tag(void) {
  int* tag = NULL;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, (void*)&tag, &(int){0});
  MPI_Status status;
  MPI_Sendrecv(NULL, 0, MPI_INT, peer, *tag, NULL, 0, MPI_INT, peer, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
  CHECK(*tag == INT32_MAX && status.MPI_TAG == *tag);
}

#if OMPI_MAJOR_VERSION >= 5
// These communicators have another index in each process, and each must keep to its own messages.
static void from_groups(void) {
  enum { kCount = 3 };
  MPI_Comm own;
  if (rank == 0) MPI_Comm_dup(MPI_COMM_SELF, &own);
  MPI_Group world;
  MPI_Group here;
  MPI_Group there;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, 1, &rank, &here);
  MPI_Group_incl(world, 1, &peer, &there);
  MPI_Comm comms[kCount];
  MPI_Comm_create_from_group(world, "first", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comms[0]);
  MPI_Comm_dup(comms[0], &comms[1]);
  MPI_Intercomm_create_from_groups(here, 0, there, 0, "second", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL,
                                   &comms[2]);
  for (int i = 0; i < kCount; i++) MPI_Send(&i, 1, MPI_INT, i == 2 ? 0 : peer, 0, comms[i]);
  for (int i = kCount - 1; i >= 0; i--) {
    int got = -1;
    MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 0, comms[i], MPI_STATUS_IGNORE);
    CHECK(got == i);
    MPI_Comm_free(&comms[i]);
  }
}

static void partitioned(void) {
  enum { kParts = 4, kPart = 30 * kKiB };
  char* data = allocate((size_t)kParts * kPart);
  MPI_Request request;
  if (rank == 0)
    MPI_Psend_init(data, kParts, kPart, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
  if (rank == 1)
    MPI_Precv_init(data, kParts, kPart, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
  for (int round = 0; round < 3; round++) {
    if (rank == 0) fill(data, (size_t)kParts * kPart, round);
    MPI_Start(&request);
    if (rank == 0) MPI_Pready_range(0, kParts - 1, request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(holds(data, (size_t)kParts * kPart, round));
  }
  MPI_Request_free(&request);
  free(data);
}
#endif

// fake_cuda.c takes what starts with these letters for a GPU's memory, or for managed memory.
static void managed(void) {
  char got[8];
  MPI_Sendrecv("managed", 8, MPI_CHAR, peer, 0, got, 8, MPI_CHAR, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  CHECK(strcmp(got, "managed") == 0);
}
static void send_from_gpu(void) { MPI_Send("device", 7, MPI_CHAR, peer, 0, MPI_COMM_WORLD); }
static void receive_on_gpu(void) {
  MPI_Recv((char[]){"device"}, 7, MPI_CHAR, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

// More than Sluice buffers, and never received.
static void overflow(void) {
  char* data = allocate(64 * kKiB);
  for (int i = 0; rank == 0 && i < 5000; i++) MPI_Send(data, 64 * kKiB, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
  free(data);
}

// A tool that never ends its use of MPI_T keeps Open MPI's components open past MPI_Finalize.
static void tool(void) { CHECK(MPI_T_init_thread(MPI_THREAD_SINGLE, &(int){0}) == MPI_SUCCESS); }

// Every rank counts up a number on every other. osc/pt2pt answers from inside its own progress.
static void swaps(void) {
  enum { kRounds = 200 };
  int counter = 0;
  MPI_Win window;
  MPI_Win_create(&counter, sizeof counter, sizeof counter, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  for (int round = 0; round < kRounds * ranks; round++) {
    const int target = (round + rank) % ranks;
    for (int seen = 0, expected = -1; seen != expected;) {
      expected = seen;
      MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window);
      MPI_Compare_and_swap(&(int){expected + 1}, &expected, &seen, MPI_INT, target, 0, window);
      MPI_Win_unlock(target, window);
    }
  }
  MPI_Win_free(&window);
  CHECK(counter == kRounds * ranks);
}

// The parent receives only when the child, which shares no fence with it, has long been in MPI_Finalize.
static void late_parent(void) {
  char* program = realpath("/proc/self/exe", NULL);
  char* data = allocate(kBuffered);
  MPI_Comm child;
  MPI_Comm_spawn(program, (char*[]){"early_child", NULL}, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &child,
                 MPI_ERRCODES_IGNORE);
  if (rank == 0) {
    usleep(300000);
    MPI_Recv(data, kBuffered, MPI_BYTE, 0, 0, child, MPI_STATUS_IGNORE);
    CHECK(holds(data, kBuffered, 1));
  }
  MPI_Comm_free(&child);
  free(data);
  free(program);
}

static void early_child(void) {
  char* data = allocate(kBuffered);
  MPI_Comm parents;
  MPI_Comm_get_parent(&parents);
  fill(data, kBuffered, 1);
  MPI_Send(data, kBuffered, MPI_BYTE, 0, 0, parents);
  MPI_Comm_free(&parents);
  free(data);
}

// Open MPI frees an intercommunicator at once if its id is below that of the communicator it was made from.
static void freed_inter(void) {
  char* data = allocate(kBuffered);
  for (int turn = 0; turn < 20; turn++) {
    MPI_Comm low[2];
    MPI_Comm alone;
    MPI_Comm inter;
    for (int i = 0; i < LENGTH(low); i++) MPI_Comm_dup(MPI_COMM_WORLD, &low[i]);
    MPI_Comm_split(MPI_COMM_WORLD, rank, 0, &alone);
    for (int i = 0; i < LENGTH(low); i++) MPI_Comm_free(&low[i]);
    MPI_Intercomm_create(alone, 0, MPI_COMM_WORLD, peer, 0, &inter);
    if (rank == 0) {
      fill(data, kBuffered, turn);
      MPI_Send(data, kBuffered, MPI_BYTE, 0, 0, inter);
    } else {
      usleep(turn % 2 * 10000);
      MPI_Recv(data, kBuffered, MPI_BYTE, 0, 0, inter, MPI_STATUS_IGNORE);
      CHECK(holds(data, kBuffered, turn));
    }
    MPI_Comm_free(&inter);
    MPI_Comm_free(&alone);
    MPI_Comm heirs[4];  // of its memory, which a late release of the send would free again
    for (int i = 0; i < LENGTH(heirs); i++) MPI_Comm_dup(MPI_COMM_WORLD, &heirs[i]);
    swap_with_peer(kBuffered, turn);
    for (int i = 0; i < LENGTH(heirs); i++) {
      MPI_Barrier(heirs[i]);
      MPI_Comm_free(&heirs[i]);
    }
  }
  free(data);
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } cases[] = {
      {"leftovers", leftovers},
      {"attached", attached},
      {"largest_tag", largest_tag},
      {"managed", managed},
      {"send_from_gpu", send_from_gpu},
      {"receive_on_gpu", receive_on_gpu},
      {"overflow", overflow},
      {"tool", tool},
      {"late_parent", late_parent},
      {"early_child", early_child},
      {"swaps", swaps},
      {"freed_inter", freed_inter},
#if OMPI_MAJOR_VERSION >= 5
      {"from_groups", from_groups},
      {"partitioned", partitioned},
#endif
  };
  start();
  for (int word = 1; word < argc; word++) {
    int i = 0;
    while (i < LENGTH(cases) && strcmp(argv[word], cases[i].name) != 0) i++;
    CHECK(i < LENGTH(cases));
    cases[i].run();
  }
  return finish();
}
