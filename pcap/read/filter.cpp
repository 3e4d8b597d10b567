#include "pcap/read/filter.hpp"

#include <pcap.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "pcap/decode/layers.hpp"

namespace sluice::pcap {

Filter::Filter(std::string expression, std::initializer_list<int> link_types)
    : expression_(std::move(expression)) {
  std::string first_why;
  for (const int link_type : link_types) {
    std::string why;
    if (compile(link_type, why)) return;
    if (first_why.empty()) first_why = why;
  }
  throw Error("cannot use the filter {}: {}; see `man pcap-filter`", in_quotes(expression_), first_why);
}

std::shared_ptr<bpf_program> Filter::compile(int link_type, std::string& why) const {
  const std::unique_ptr<pcap_t, decltype(&pcap_close)> handle(pcap_open_dead(link_type, 1 << 18), pcap_close);
  std::shared_ptr<bpf_program> program(new bpf_program{}, [](bpf_program* compiled) {
    pcap_freecode(compiled);
    delete compiled;
  });
  if (pcap_compile(handle.get(), program.get(), expression_.c_str(), 1, PCAP_NETMASK_UNKNOWN) != 0) {
    why = in_quotes(pcap_geterr(handle.get()));
    return nullptr;
  }
  return program;
}

bool Filter::passes(const Record& record) {
  Record frame = record;
  // A loopback header is in the byte order of whoever captured it, which the compiler cannot know.
  if (frame.link_type == DLT_NULL && frame.bytes.size() >= 4) {
    frame = {.link_type = DLT_RAW, .bytes = record.bytes.subspan(4), .length = record.length};
  }
  const auto [place, is_new] = programs_.try_emplace(frame.link_type);
  auto& program = place->second;
  if (is_new && is_known_link(frame.link_type)) {
    std::string why;
    program = compile(frame.link_type, why);
    if (!program) {
      report(fmt::format("the filter leaves out all frames of link type {}: {}",
                         pcap_datalink_val_to_description_or_dlt(frame.link_type), why));
    }
  }
  if (!program) return false;
  const pcap_pkthdr header{.caplen = static_cast<uint32_t>(frame.bytes.size()), .len = frame.length};
  return pcap_offline_filter(program.get(), &header, reinterpret_cast<const u_char*>(frame.bytes.data())) !=
         0;
}

}  // namespace sluice::pcap
