// delay_line NETNS NETNS DELAY_US JITTER_US: a long cable between two test hosts, each of which gets a tap
// device named eth2. Every frame takes the delay and a random part of the jitter, and none overtakes another.
// It prints "ready" once the devices exist. After SIGUSR1 the delay is three times as long.
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "bench/programs/timing.h"

enum { kFramesOnCable = 1 << 15, kLongestFrame = 1518, kReadsInTurn = 32 };

struct Frame {
  double arrives;
  ssize_t size;
  char bytes[kLongestFrame];
};

struct Direction {
  int from, to;
  unsigned long taken, delivered;
  struct Frame frames[kFramesOnCable];
};

static volatile sig_atomic_t is_rerouted;
static double delay, jitter;

static void reroute(int signal) { is_rerouted = signal != 0; }

static int make_device(const char* host) {
  struct ifreq device = {.ifr_name = "eth2", .ifr_flags = IFF_TAP | IFF_NO_PI};
  const int space = open(host, O_RDONLY);
  const int tap =
      space >= 0 && setns(space, CLONE_NEWNET) == 0 ? open("/dev/net/tun", O_RDWR | O_NONBLOCK) : -1;
  if (tap >= 0 && ioctl(tap, TUNSETIFF, &device) == 0) return tap;
  perror(host);
  exit(1);
}

static void take_frames(struct Direction* way) {
  for (int i = 0; i < kReadsInTurn && way->taken - way->delivered < kFramesOnCable; i++) {
    struct Frame* frame = &way->frames[way->taken % kFramesOnCable];
    frame->size = read(way->from, frame->bytes, sizeof frame->bytes);
    if (frame->size <= 0) return;
    frame->arrives = seconds_now() + (is_rerouted ? 3 : 1) * delay + drand48() * jitter;
    way->taken++;
  }
}

// Returns the seconds until the next frame arrives, or else `pause`. A frame that a device refuses is lost.
static double deliver_frames(struct Direction* way, double pause) {
  for (; way->delivered < way->taken; way->delivered++) {
    const struct Frame* frame = &way->frames[way->delivered % kFramesOnCable];
    const double left = frame->arrives - seconds_now();
    if (left > 0) return left < pause ? left : pause;
    if (write(way->to, frame->bytes, frame->size) < 0) continue;
  }
  return pause;
}

int main(int argc, char** argv) {
  static struct Direction there, back;
  if (argc != 5) {
    fprintf(stderr, "usage: delay_line NETNS NETNS DELAY_US JITTER_US\n");
    return 2;
  }
  there.from = back.to = make_device(argv[1]);
  there.to = back.from = make_device(argv[2]);
  delay = strtod(argv[3], NULL) / 1e6;
  jitter = strtod(argv[4], NULL) / 1e6;
  signal(SIGUSR1, reroute);
  // The ranks spin on every core, and must not make the cable late.
  sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
  prctl(PR_SET_TIMERSLACK, 1);
  printf("ready\n");
  fflush(stdout);
  struct pollfd devices[] = {{.fd = there.from, .events = POLLIN}, {.fd = back.from, .events = POLLIN}};
  for (;;) {
    take_frames(&there);
    take_frames(&back);
    const double pause = deliver_frames(&back, deliver_frames(&there, 0.5));
    ppoll(devices, 2, &(struct timespec){.tv_nsec = (long)(pause * 1e9)}, NULL);
  }
}
