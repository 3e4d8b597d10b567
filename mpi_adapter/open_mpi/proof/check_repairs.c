// sluice-check-repairs LIBMPI: runs as a job of one rank on the pml that OMPI_MCA_pml names, cm or ob1, and
// tries on that library each repair and each known fault. Its last line is "passed", or "failed: WHAT".
// Without either, the check could not be made.
#include <dlfcn.h>
#include <malloc.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

// Open MPI's binary interface, which is public.
typedef void* Handle;
typedef struct {
  int source;
  int tag;
  int error;
  int cancelled;
  size_t bytes;
} Status;
enum { kAny = -1, kThreadMultiple = 3, kTruncated = 15, kBsendOverhead = 128 };

#define MPI_FUNCTIONS(X)                                              \
  X(Init_thread, int*, char***, int, int*)                            \
  X(Finalize, void)                                                   \
  X(Comm_set_errhandler, Handle, Handle)                              \
  X(Comm_dup, Handle, Handle*)                                        \
  X(Comm_free, Handle*)                                               \
  X(Type_vector, int, int, int, Handle, Handle*)                      \
  X(Type_create_indexed_block, int, int, const int*, Handle, Handle*) \
  X(Type_commit, Handle*)                                             \
  X(Type_free, Handle*)                                               \
  X(Buffer_attach, void*, int)                                        \
  X(Ssend, const void*, int, Handle, int, int, Handle)                \
  X(Isend, const void*, int, Handle, int, int, Handle, Handle*)       \
  X(Issend, const void*, int, Handle, int, int, Handle, Handle*)      \
  X(Send_init, const void*, int, Handle, int, int, Handle, Handle*)   \
  X(Bsend_init, const void*, int, Handle, int, int, Handle, Handle*)  \
  X(Recv, void*, int, Handle, int, int, Handle, Status*)              \
  X(Irecv, void*, int, Handle, int, int, Handle, Handle*)             \
  X(Mprobe, int, int, Handle, Handle*, Status*)                       \
  X(Imrecv, void*, int, Handle, Handle*, Handle*)                     \
  X(Mrecv, void*, int, Handle, Handle*, Status*)                      \
  X(Start, Handle*)                                                   \
  X(Cancel, Handle*)                                                  \
  X(Wait, Handle*, Status*)                                           \
  X(Request_free, Handle*)

#define DECLARE(name, ...) static int (*MPI_##name)(__VA_ARGS__);
MPI_FUNCTIONS(DECLARE)

// Counts of ints. A large message waits for its receive.
enum { kSmall = 100, kLarge = 40000, kTag = 7, kBlank = -1 };
enum { kCpuSecondsForAll = 3, kSecondsToStart = 60 };

static void* library;
static Handle world;
static Handle integer;
static const char* volatile subject;
static int out[2 * kLarge];
static int in[2 * kLarge];

static void say(const char* text) {
  if (write(STDOUT_FILENO, text, strlen(text)) < 0) _exit(EXIT_FAILURE);
}

// Also the handler of a crash, and of a hang.
static void fail(int signal_number) {
  (void)signal_number;
  say("\nfailed: ");
  say(subject);
  say("\n");
  _exit(EXIT_FAILURE);
}

static void need(bool holds) {
  if (!holds) fail(0);
}

static void* symbol(const char* name) {
  void* found = dlsym(library, name);
  need(found != NULL);
  return found;
}

static void fill(int seed) {
  for (int i = 0; i < 2 * kLarge; i++) {
    out[i] = seed + i;
    in[i] = kBlank;
  }
}

// `in` holds `count` numbers from `first` on, `stride` apart, and nothing else.
static void need_received(int first, int count, int stride) {
  for (int i = 0; i < 2 * kLarge; i++) {
    need(in[i] == (i % stride == 0 && i / stride < count ? first + i / stride : kBlank));
  }
}

static Handle strided(int count, int stride) {
  Handle type = NULL;
  need(MPI_Type_vector(count, 1, stride, integer, &type) == 0 && MPI_Type_commit(&type) == 0);
  return type;
}

enum Way { kPlain, kMatched, kMatchedAndCancelled };

static int receive(enum Way way, Handle type, Status* status) {
  if (way == kPlain) return MPI_Recv(in, 1, type, kAny, kAny, world, status);
  Handle message = NULL;
  Handle request = NULL;
  need(MPI_Mprobe(kAny, kAny, world, &message, NULL) == 0);
  if (way == kMatched) return MPI_Mrecv(in, 1, type, &message, status);
  need(MPI_Imrecv(in, 1, type, &message, &request) == 0 && MPI_Cancel(&request) == 0);
  return MPI_Wait(&request, status);
}

static void transfer(enum Way way, int sent, int room, int stride) {
  Handle type = strided(room, stride);
  Handle send = NULL;
  Status status = {0};
  fill(sent);
  need(MPI_Issend(out, sent, integer, 0, kTag, world, &send) == 0);
  need(receive(way, type, &status) == (sent > room ? kTruncated : 0));
  need(status.source == 0 && status.tag == kTag && status.bytes == sent * sizeof(int) && !status.cancelled);
  need_received(sent, sent > room ? room : sent, stride);
  need(MPI_Wait(&send, NULL) == 0 && MPI_Type_free(&type) == 0);
}

static void transfer_in_every_way(int sent, int room) {
  for (enum Way way = kPlain; way <= kMatchedAndCancelled; way++) {
    for (int stride = 1; stride <= 2; stride++) transfer(way, sent, room, stride);
  }
}

static void whole_messages(void) {
  transfer_in_every_way(0, kSmall);
  transfer_in_every_way(kSmall, kLarge);
  transfer_in_every_way(kLarge, kLarge);
}

static void truncated_messages(void) {
  transfer_in_every_way(kSmall, 0);
  transfer_in_every_way(kSmall, kSmall - 1);
  transfer_in_every_way(kLarge, kSmall);
}

static void persistent_sends_at_an_offset(void) {
  const int offset = 3;
  Handle type = NULL;
  Handle send = NULL;
  need(MPI_Type_create_indexed_block(1, kSmall, &offset, integer, &type) == 0 && MPI_Type_commit(&type) == 0);
  need(MPI_Send_init(out, 1, type, 0, kTag, world, &send) == 0 && MPI_Type_free(&type) == 0);
  for (int round = 0; round < 2; round++) {
    fill(round);
    need(MPI_Start(&send) == 0 && MPI_Recv(in, kLarge, integer, 0, kTag, world, NULL) == 0);
    need(MPI_Wait(&send, NULL) == 0);
    need_received(round + offset, kSmall, 1);
  }
  need(MPI_Request_free(&send) == 0);
}

static void restart(int count) {
  Handle send = NULL;
  need(MPI_Bsend_init(out, count, integer, 0, kTag, world, &send) == 0);
  for (int round = 0; round < 3; round++) {
    fill(round);
    need(MPI_Start(&send) == 0 && MPI_Wait(&send, NULL) == 0);
  }
  for (int round = 0; round < 3; round++) {
    need(MPI_Recv(in, count, integer, 0, kTag, world, NULL) == 0);
    need_received(round, count, 1);
  }
  need(MPI_Request_free(&send) == 0);
}

static void restarted_buffered_sends(void) {
  static char room[4 * (kLarge * sizeof(int) + kBsendOverhead)];
  need(MPI_Buffer_attach(room, sizeof room) == 0);
  restart(kSmall);
  restart(kLarge);
  persistent_sends_at_an_offset();  // on a request that was a buffered one
}

static void sends_before_their_receives(void) {
  enum { kCount = 15000 };
  Handle send = NULL;
  fill(1);
  need(MPI_Isend(out, kCount, integer, 0, kTag, world, &send) == 0 && MPI_Wait(&send, NULL) == 0);
  fill(2);
  need(MPI_Recv(in, kCount, integer, 0, kTag, world, NULL) == 0);
  need_received(1, kCount, 1);
}

static void cancel_receive(Handle type) {
  Handle request = NULL;
  Status status = {0};
  need(MPI_Irecv(in, 1, type, 0, kTag, world, &request) == 0);
  for (int i = 0; i < 2; i++) need(MPI_Cancel(&request) == 0);
  need(MPI_Wait(&request, &status) == 0 && status.cancelled);
}

static void cancels(void) {
  cancel_receive(integer);
  for (int count = kSmall; count <= kLarge; count += kLarge - kSmall) {
    Handle send = NULL;
    Status status = {0};
    fill(count);
    need(MPI_Isend(out, count, integer, 0, kTag, world, &send) == 0 && MPI_Cancel(&send) == 0);
    need(MPI_Recv(in, count, integer, 0, kTag, world, NULL) == 0);
    need(MPI_Wait(&send, &status) == 0 && !status.cancelled);
    need_received(count, count, 1);
  }
}

// Each send completes with its own receive, in whatever order those come.
static void several_matched_messages(void) {
  enum { kCount = 3 };
  Handle group = NULL;
  Handle sends[kCount];
  Handle messages[kCount];
  fill(0);
  need(MPI_Comm_dup(world, &group) == 0);
  for (int i = 0; i < kCount; i++) {
    need(MPI_Issend(&out[i], 1, integer, 0, kTag, group, &sends[i]) == 0);
    need(MPI_Mprobe(0, kTag, group, &messages[i], NULL) == 0);
  }
  need(MPI_Comm_free(&group) == 0);
  for (int i = kCount - 1; i >= 0; i--) {
    need(MPI_Mrecv(&in[i], 1, integer, &messages[i], NULL) == 0 && MPI_Wait(&sends[i], NULL) == 0);
  }
  need_received(0, kCount, 1);
}

static Handle late_receive;

static int receive_late(void) {
  if (late_receive == NULL) need(MPI_Irecv(in, 1, integer, 0, kTag, world, &late_receive) == 0);
  return 0;
}

// A job of one rank has no collective with rounds to run, so a callback of ours stands in for one.
static void progress_in_blocking_sends(void) {
  typedef int (*Change)(int (*)(void));
  need(((Change)symbol("opal_progress_register"))(receive_late) == 0);
  need(MPI_Ssend(out, 1, integer, 0, kTag, world) == 0);
  need(((Change)symbol("opal_progress_unregister"))(receive_late) == 0);
  need(MPI_Wait(&late_receive, NULL) == 0);
}

static void revoked_communicators(void) {
  int (*mark)(Handle) = (int (*)(Handle))dlsym(library, "MPIX_Comm_revoke");
  if (mark == NULL) return;
  Handle group = NULL;
  int is_revoked = 0;
  need(MPI_Comm_dup(world, &group) == 0 && mark(group) == 0);
  need(((int (*)(Handle, int*))symbol("MPIX_Comm_is_revoked"))(group, &is_revoked) == 0 && is_revoked);
  need(MPI_Comm_free(&group) == 0);
}

static size_t bytes_allocated(void) {
#if __GLIBC_PREREQ(2, 33)
  const struct mallinfo2 heap = mallinfo2();
#else
  const struct mallinfo heap = mallinfo();
#endif
  return (size_t)heap.uordblks + (size_t)heap.hblkhd;
}

static void steady_memory(void) {
  enum { kWarmRounds = 100, kRounds = 1000, kMostBytesARound = 32 };
  size_t before = 0;
  for (int round = -kWarmRounds; round < kRounds; round++) {
    if (round == 0) before = bytes_allocated();
    Handle type = strided(kSmall, 2);
    for (enum Way way = kPlain; way <= kMatched; way++) {
      for (int count = 0; count <= 2; count++) {
        Handle send = NULL;
        need(MPI_Isend(out, count, type, 0, kTag, world, &send) == 0);
        need(receive(way, type, NULL) == (count > 1 ? kTruncated : 0) && MPI_Wait(&send, NULL) == 0);
      }
    }
    cancel_receive(type);
    need(MPI_Type_free(&type) == 0);
  }
  need(bytes_allocated() < before + (size_t)kRounds * kMostBytesARound);
}

static const struct {
  const char* subject;
  void (*run)(void);
  bool for_ob1;  // all are for cm
} kChecks[] = {
    {"matched receives", whole_messages},
    {"truncated receives", truncated_messages},
    {"persistent sends", persistent_sends_at_an_offset},
    {"restarted buffered sends", restarted_buffered_sends, true},
    {"sends before their receives", sends_before_their_receives, true},
    {"cancels", cancels},
    {"matched probes", several_matched_messages},
    {"progress in blocking sends", progress_in_blocking_sends},
    {"revoked communicators", revoked_communicators},
    {"steady memory", steady_memory},
};

// A hang spins, so a limit on processor time catches it however busy the host is.
static void catch_crashes_and_hangs(void) {
  const int signals[] = {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGPROF};
  for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) signal(signals[i], fail);
  setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = kCpuSecondsForAll}, NULL);
}

int main(int argc, char** argv) {
  library = argc == 2 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
  if (library == NULL) {
    fprintf(stderr, "%s\n", argc == 2 ? dlerror() : "usage: sluice-check-repairs LIBMPI");
    return EXIT_FAILURE;
  }
  setrlimit(RLIMIT_CORE, &(struct rlimit){0});
  alarm(kSecondsToStart);
  subject = "the library's symbols";
#define LOAD(name, ...) MPI_##name = (int (*)(__VA_ARGS__))symbol("MPI_" #name);
  MPI_FUNCTIONS(LOAD)
  world = symbol("ompi_mpi_comm_world");
  integer = symbol("ompi_mpi_int");
  // Threads bring further repairs into play, and take none away.
  int level = 0;
  need(MPI_Init_thread(NULL, NULL, kThreadMultiple, &level) == 0);
  need(MPI_Comm_set_errhandler(world, symbol("ompi_mpi_errors_return")) == 0);

  catch_crashes_and_hangs();
  const char* pml = getenv("OMPI_MCA_pml");
  const bool is_ob1 = pml != NULL && strcmp(pml, "ob1") == 0;
  for (size_t i = 0; i < sizeof kChecks / sizeof *kChecks; i++) {
    if (is_ob1 && !kChecks[i].for_ob1) continue;
    subject = kChecks[i].subject;
    kChecks[i].run();
  }
  subject = "MPI_Finalize";
  need(MPI_Finalize() == 0);
  say("\npassed\n");
  return EXIT_SUCCESS;
}
