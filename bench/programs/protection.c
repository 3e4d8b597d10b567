// The time that the libraries take for one full packet's GMAC and then its CRC32C, as one line of JSON.
#include <intel-ipsec-mb.h>
#include <isa-l/crc.h>
#include <stdint.h>
#include <stdio.h>

#include "bench/programs/timing.h"

enum { kCovered = 1456, kTag = 16, kBatch = 20000, kBatches = 9 };

static _Alignas(64) struct gcm_key_data expanded_key;

static double nanoseconds_each(IMB_MGR* library) {
  static uint8_t packet[kCovered + kTag];
  const uint8_t nonce[12] = {0};
  struct gcm_context_data scratch;
  double start = seconds_now();
  for (int i = 0; i < kBatch; i++) {
    IMB_AES128_GCM_ENC(library, &expanded_key, &scratch, packet, packet, 0, nonce, packet, kCovered,
                       &packet[kCovered], kTag);
    // Fed back, so that one packet's work cannot overlap the next one's.
    packet[0] = (uint8_t)crc32_iscsi(packet, sizeof packet, UINT32_MAX);
  }
  return (seconds_now() - start) / kBatch * 1e9;
}

int main(void) {
  const uint8_t key[16] = "any key will do";
  IMB_MGR* library = alloc_mb_mgr(0);
  init_mb_mgr_auto(library, NULL);
  IMB_AES128_GCM_PRE(library, key, &expanded_key);
  double batches[kBatches];
  for (int i = 0; i < kBatches; i++) batches[i] = nanoseconds_each(library);
  // The fastest batch, since this stands for a limit.
  printf("{\"ns\": %g}\n", percentile(batches, kBatches, 0));
  free_mb_mgr(library);
  return 0;
}
