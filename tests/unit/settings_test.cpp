#include "stack/settings/settings.hpp"

#include <gmock/gmock.h>

#include <map>

#include "base/error.hpp"

namespace sluice {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using testing::ThrowsMessage;

Settings parse(std::map<std::string, std::string> variables) {
  return parse_settings([&](const char* name) { return variables[name]; });
}

TEST(Settings, EmptyVariablesLeaveTheDefaults) {
  const Settings settings = parse({{"FI_SLUICE_DRIVER", ""}, {"FI_SLUICE_PEER_TIMEOUT", " \r"}});
  EXPECT_EQ(settings.driver.spec, "auto");
  EXPECT_EQ(settings.peer_timeout, 60s);
  EXPECT_FALSE(settings.driver.ports || settings.faults || settings.encrypt);
  EXPECT_EQ(settings.stats_folder + settings.capture_folder + settings.key_file, "");
}

TEST(Settings, EachVariableReachesItsField) {
  const Settings settings = parse({{"FI_SLUICE_DRIVER", "udp:lo\r"},
                                   {"FI_SLUICE_PORTS", "7000-7009"},
                                   {"FI_SLUICE_DSCP", "63"},
                                   {"FI_SLUICE_PRIORITY", " 7"},
                                   {"FI_SLUICE_FAULTS", "loss=25%"},
                                   {"FI_SLUICE_STATS", "/a b=c"},
                                   {"FI_SLUICE_CAPTURE", "/frames"},
                                   {"FI_SLUICE_PEER_TIMEOUT", " 2.5 "},
                                   {"FI_SLUICE_ENCRYPT", "Yes"},
                                   {"FI_SLUICE_KEY_FILE", "/key"}});
  EXPECT_EQ(settings.driver.spec, "udp:lo");
  EXPECT_EQ(settings.driver.ports.value().last, 7009);
  EXPECT_THAT(settings.driver.traffic_class, testing::FieldsAre(63, 7));
  EXPECT_DOUBLE_EQ(settings.faults.value().loss, 0.25);
  EXPECT_EQ(settings.stats_folder, "/a b=c");
  EXPECT_EQ(settings.capture_folder, "/frames");
  EXPECT_EQ(settings.peer_timeout, 2500ms);
  EXPECT_TRUE(settings.encrypt);
  EXPECT_EQ(settings.key_file, "/key");
  EXPECT_FALSE(parse({{"FI_SLUICE_ENCRYPT", "OFF"}}).encrypt);
}

TEST(Settings, ASizeNeedsItsUnit) {
  const auto size = [](const char* text) { return parse({{"FI_SLUICE_CAPTURE_SIZE", text}}).capture_size; };
  EXPECT_EQ(size(""), 256U << 20);
  for (const char* text : {"512M", "512 mb", "512MiB\r", "0.5g"}) EXPECT_EQ(size(text), 512U << 20) << text;
  EXPECT_EQ(size("2T"), uint64_t{2} << 40);
  for (const char* text : {"512", "M", "0M", "-1G", "nanM", "1e9T", "5Mbit", "1,5G", "100K"}) {
    EXPECT_THROW(size(text), Error) << text;
  }
}

TEST(Settings, ABadValueGetsOneLineThatNamesItsVariable) {
  const std::multimap<std::string, std::string> cases{
      {"FI_SLUICE_DRIVER", "tcp"},       {"FI_SLUICE_PORTS", "9-1"},         {"FI_SLUICE_FAULTS", "loss"},
      {"FI_SLUICE_ENCRYPT", "may\nbe"},  {"FI_SLUICE_PEER_TIMEOUT", "0"},    {"FI_SLUICE_PEER_TIMEOUT", "-1"},
      {"FI_SLUICE_PEER_TIMEOUT", "nan"}, {"FI_SLUICE_PEER_TIMEOUT", "1e99"}, {"FI_SLUICE_PEER_TIMEOUT", "5m"},
      {"FI_SLUICE_PEER_TIMEOUT", "1,5"}, {"FI_SLUICE_DSCP", "64"},           {"FI_SLUICE_PRIORITY", "8"}};
  for (const auto& bad : cases) {
    EXPECT_THAT([&] { parse({bad}); },
                ThrowsMessage<Error>(AllOf(StartsWith(bad.first + ": "), Not(HasSubstr("\n")))))
        << bad.second;
  }
}

TEST(Settings, AMisspeltVariableIsRefused) {
  const auto check = [](const char* entry) {
    const char* environment[] = {"PATH=/bin", entry, nullptr};
    reject_unknown_variables(environment);
  };
  EXPECT_NO_THROW(check("FI_SLUICE_JOB=1"));
  EXPECT_NO_THROW(check("FI_SLUICE_STATS=a=b"));
  EXPECT_THAT([&] { check("FI_SLUICE_ENCRPYT=1"); },
              ThrowsMessage<Error>(AllOf(HasSubstr("ENCRPYT"), HasSubstr("FI_SLUICE_ENCRYPT"))));
  EXPECT_THROW(check("fi_sluice_encrypt=1"), Error);
}

}  // namespace
}  // namespace sluice
