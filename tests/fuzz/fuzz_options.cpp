// Every option's value, ports.conf, and a peer's address. Each either parses or throws an Error of one line.
#include <cstdlib>

#include "base/error.hpp"
#include "driver/conf/ports_conf.hpp"
#include "stack/settings/settings.hpp"
#include "stack/wire/address.hpp"

namespace {

template <class Parse>
void attempt(Parse parse) {
  try {
    parse();
  } catch (const sluice::Error& error) {
    if (std::string_view(error.what()).find_first_of("\n\r\x1b") != std::string_view::npos) std::abort();
  }
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace sluice;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  for (const Setting& setting : setting_table()) {
    Settings settings;
    attempt([&] { setting.apply(setting.option, text, settings); });
  }
  attempt([&] { parse_device_spec(text); });
  attempt([&] { find_port_address(text, parse_device_spec("3b:00.1")); });
  wire::AddressBytes address{};
  copy_bytes(address.data(), std::as_bytes(std::span(data, std::min(size, address.size()))));
  attempt([&] { wire::decode_address(address); });
  return 0;
}
