// raw_frames EAL-OPTIONS -- lead|follow: what a DPDK port carries with no protocol at all. Each frame is
// copied out of an application's memory and into another's, as a message must be. The leader prints one line
// of JSON. Nothing is sent again, so a wire that loses a frame stalls it.
#include <rte_cycles.h>
#include <rte_eal.h>
#include <rte_ethdev.h>
#include <rte_mbuf.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "bench/programs/timing.h"

enum { kPort = 0, kRing = 1024, kBurst = 32, kBursts = 10000, kUnansweredBursts = 6, kTrips = 20000 };
enum { kHeader = 16, kShortFrame = 96, kLongFrame = 1514, kWorkingSet = 8 << 20 };

static struct rte_mempool* buffers;
static char application[kWorkingSet + kLongFrame];

static char* application_bytes(int size) {
  static int cursor = 0;
  cursor = (cursor + size) % kWorkingSet;
  return &application[cursor];
}

static void put(int count, int size) {
  // Locally administered addresses, and the EtherType that is set aside for experiments.
  static const uint8_t kEthernet[kHeader] = {2, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 2, 0x88, 0xb5};
  struct rte_mbuf* burst[kBurst];
  if (rte_pktmbuf_alloc_bulk(buffers, burst, count) != 0) rte_exit(1, "the pool is empty\n");
  for (int i = 0; i < count; i++) {
    char* frame = rte_pktmbuf_mtod(burst[i], char*);
    burst[i]->pkt_len = burst[i]->data_len = size;
    memcpy(frame, kEthernet, kHeader);
    memcpy(frame + kHeader, application_bytes(size), size - kHeader);
  }
  int taken = 0;
  while (taken < count) taken += rte_eth_tx_burst(kPort, 0, &burst[taken], count - taken);
}

static int take(void) {
  struct rte_mbuf* burst[kBurst];
  int count = rte_eth_rx_burst(kPort, 0, burst, kBurst);
  for (int i = 0; i < count; i++) {
    memcpy(application_bytes(burst[i]->data_len), rte_pktmbuf_mtod(burst[i], char*), burst[i]->data_len);
  }
  rte_pktmbuf_free_bulk(burst, count);
  return count;
}

static void await_frame(void) {
  while (take() == 0) continue;
}

static double lead_trips(void) {
  static double one_way_us[kTrips];
  for (int i = 0; i < kTrips; i++) {
    uint64_t start = rte_rdtsc();
    put(1, kShortFrame);
    await_frame();
    one_way_us[i] = (double)(rte_rdtsc() - start) / (double)rte_get_tsc_hz() / 2 * 1e6;
  }
  return percentile(one_way_us, kTrips, 50);
}

static void follow_trips(void) {
  for (int i = 0; i < kTrips; i++) {
    await_frame();
    put(1, kShortFrame);
  }
}

// Returns frames a second. The follower answers each burst, which keeps the ring from overflowing.
static double lead_stream(int size) {
  double start = seconds_now();
  int sent = 0;
  for (int answered = 0; answered < kBursts; answered += take()) {
    if (sent == kBursts || sent - answered == kUnansweredBursts) continue;
    put(kBurst, size);
    sent++;
  }
  return kBursts * kBurst / (seconds_now() - start);
}

static void follow_stream(void) {
  int unanswered_frames = 0;
  for (int answered = 0; answered < kBursts; answered++) {
    while (unanswered_frames < kBurst) unanswered_frames += take();
    unanswered_frames -= kBurst;
    put(1, kShortFrame);
  }
}

static void start_port(void) {
  const struct rte_eth_conf defaults = {0};
  buffers = rte_pktmbuf_pool_create("raw", 16 * kRing - 1, 256, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
  bool started = buffers != NULL && rte_eth_dev_configure(kPort, 1, 1, &defaults) == 0 &&
                 rte_eth_rx_queue_setup(kPort, 0, kRing, 0, NULL, buffers) == 0 &&
                 rte_eth_tx_queue_setup(kPort, 0, kRing, 0, NULL) == 0 && rte_eth_dev_start(kPort) == 0;
  if (!started) rte_exit(1, "the port did not start\n");
  printf("started\n");
  fflush(stdout);
  struct rte_eth_link link = {0};
  while (rte_eth_link_get_nowait(kPort, &link) == 0 && link.link_status != RTE_ETH_LINK_UP) usleep(1000);
}

int main(int argc, char** argv) {
  bool leads = strcmp(argv[argc - 1], "lead") == 0;
  if (rte_eal_init(argc, argv) < 0) rte_exit(2, "usage: raw_frames EAL-OPTIONS -- lead|follow\n");
  memset(application, 1, sizeof application);
  start_port();
  if (leads) {
    double latency = lead_trips();
    double short_rate = lead_stream(kShortFrame);
    double long_rate = lead_stream(kLongFrame);
    printf("{\"p50_us\": %g, \"mmsg_s\": %g, \"gb_s\": %g}\n", latency, short_rate / 1e6,
           long_rate * kLongFrame / 1e9);
  } else {
    follow_trips();
    follow_stream();
    follow_stream();
  }
  usleep(200000);  // memif unmaps the rings of a side that still polls when the other leaves
  return 0;
}
