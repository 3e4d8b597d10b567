#include "pcap/filter.hpp"

#include <pcap.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "pcap/layers.hpp"

namespace sluice::pcap {

std::shared_ptr<bpf_program> Filter::compile(int link_type) const {
  const std::unique_ptr<pcap_t, decltype(&pcap_close)> handle(pcap_open_dead(link_type, 1 << 18), pcap_close);
  std::shared_ptr<bpf_program> program(new bpf_program{}, [](bpf_program* compiled) {
    pcap_freecode(compiled);
    delete compiled;
  });
  if (pcap_compile(handle.get(), program.get(), expression_.c_str(), 1, PCAP_NETMASK_UNKNOWN) != 0) {
    throw Error("cannot use the filter {}: {}; see `man pcap-filter`", in_quotes(expression_),
                in_quotes(pcap_geterr(handle.get())));
  }
  return program;
}

bool Filter::passes(const Record& record) {
  Record frame = record;
  // A loopback header is in the byte order of whoever captured it, which the compiler cannot know.
  if (frame.link_type == DLT_NULL && frame.bytes.size() >= 4) {
    frame = {.link_type = DLT_RAW, .bytes = record.bytes.subspan(4), .length = record.length};
  }
  auto& program = programs_[frame.link_type];
  if (!program && !is_known_link(frame.link_type)) return false;
  if (!program) program = compile(frame.link_type);
  const pcap_pkthdr header{.caplen = static_cast<uint32_t>(frame.bytes.size()), .len = frame.length};
  return pcap_offline_filter(program.get(), &header, reinterpret_cast<const u_char*>(frame.bytes.data())) !=
         0;
}

}  // namespace sluice::pcap
