#include <gtest/gtest.h>

#include <random>

#include "base/error.hpp"
#include "stack/security/hkdf.hpp"
#include "stack/security/sealing.hpp"

namespace sluice::security {
namespace {

using Vector = std::vector<std::byte>;

Vector hex(std::string_view digits) {
  Vector bytes;
  for (; !digits.empty(); digits.remove_prefix(2)) {
    bytes.push_back(static_cast<std::byte>(std::stoi(std::string(digits.substr(0, 2)), nullptr, 16)));
  }
  return bytes;
}

template <class Array>
Array hex_array(std::string_view digits) {
  return load<Array>(hex(digits).data());
}

// RFC 5869, A.1 and A.3.
TEST(Hkdf, GivesThePublishedValues) {
  const Vector secret(22, std::byte{0x0b});
  Vector out(42);
  hkdf(out, secret, hex("000102030405060708090a0b0c"), {hex("f0f1f2f3"), hex("f4f5f6f7f8f9")});
  EXPECT_EQ(out, hex("3cb25f25faacd57a90434f64d0362f2a2d2d0a90cf1a5a4c5db02d56ecc4c5bf34007208d5b887185865"));
  hkdf(out, secret, {}, {});
  EXPECT_EQ(out, hex("8da4e775a563c18f715f802a063c5a31b8a11f5c5ee1879ec3454e5f3c738d2d9d201395faa4b61a96c8"));
}

template <class Library>
class EachGcm : public testing::Test {};
#ifdef SLUICE_IPSEC_MB_KEY_SIZE
using Libraries = testing::Types<OpensslGcm, IpsecMbGcm>;
#else
using Libraries = testing::Types<OpensslGcm>;
#endif
TYPED_TEST_SUITE(EachGcm, Libraries);

// McGrew and Viega, "The Galois/Counter Mode of Operation", test case 4.
TYPED_TEST(EachGcm, EncryptsAsPublished) {
  const TypeParam gcm(hex_array<Key>("feffe9928665731c6d6a8f9467308308"));
  const auto nonce = hex_array<GcmNonce>("cafebabefacedbaddecaf888");
  const Vector clear = hex("feedfacedeadbeeffeedfacedeadbeefabaddad2");
  const Vector plain =
      hex("d9313225f88406e5a55909c5aff5269a86a7a9531534f7da2e4c303d8a318a72"
          "1c3c0c95956809532fcf0e2449a6b525b16aedf5aa0de657ba637b39");
  Vector text = plain;
  const Tag tag = gcm.seal(nonce, clear, text);
  EXPECT_EQ(text, hex("42831ec2217774244b7221b784d0d49ce3aa212f2c02a4e035c17e2329aca12e"
                      "21d514b25466931c7d8f6a5aac84aa051ba30b396a0aac973d58e091"));
  EXPECT_EQ(tag, hex_array<Tag>("5bc94fbc3221a5db94fae95ae7121a47"));
  EXPECT_TRUE(gcm.open(nonce, clear, text, tag));
  EXPECT_EQ(text, plain);
}

// NIST's GCM validation vectors: 128-bit key, no plaintext, 128 bits of associated data, count 0.
TYPED_TEST(EachGcm, AuthenticatesAloneAsPublished) {
  const TypeParam gcm(hex_array<Key>("77be63708971c4e240d1cb79e8d77feb"));
  const auto nonce = hex_array<GcmNonce>("e0e00f19fed7ba0136a797f3");
  const Vector clear = hex("7a43ec1d9c0a5a78a0b16533a6213cab");
  Tag tag = gcm.seal(nonce, clear, {});
  EXPECT_EQ(tag, hex_array<Tag>("209fcc8d3675ed938e9c7166709dd946"));
  EXPECT_TRUE(gcm.open(nonce, clear, {}, tag));
  tag.back() ^= std::byte{1};
  EXPECT_FALSE(gcm.open(nonce, clear, {}, tag));
}

TEST(Gcm, AgreesWithOpensslAtEveryPacketSize) {
  std::mt19937 random(1);
  Vector bytes(wire::kMaxPacket);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  const auto key = load<Key>(bytes.data());
  const Gcm ours(key);
  const OpensslGcm reference(key);
  for (size_t size = wire::kHeaderSize; size <= bytes.size(); size++) {
    const auto nonce = load<GcmNonce>(&bytes[size % 1000]);
    const Bytes all = Bytes(bytes).first(size);
    ASSERT_EQ(ours.seal(nonce, all, {}), reference.seal(nonce, all, {})) << size;
    Vector hidden(all.begin() + wire::kHeaderSize, all.end());
    const Tag tag = ours.seal(nonce, all.first(wire::kHeaderSize), hidden);
    ASSERT_TRUE(reference.open(nonce, all.first(wire::kHeaderSize), hidden, tag)) << size;
  }
}

TYPED_TEST(EachGcm, OpensWhatIsOnlyEncryptedAndRefusesItOnceChanged) {
  const TypeParam gcm(Key{std::byte{1}});
  Vector text(2000);
  const Tag tag = gcm.seal({}, {}, text);
  Vector changed = text;
  changed[1500] ^= std::byte{1};
  EXPECT_FALSE(gcm.open({}, {}, changed, tag));
  EXPECT_TRUE(gcm.open({}, {}, text, tag));
  EXPECT_EQ(text, Vector(2000));
}

TEST(Gcm, EncryptsBehindALongClearPartAsOpensslDoes) {
  const Vector clear(2000, std::byte{3});
  Vector ours(100);
  Vector reference(100);
  EXPECT_EQ(Gcm(Key{}).seal({}, clear, ours), OpensslGcm(Key{}).seal({}, clear, reference));
  EXPECT_EQ(ours, reference);
}

TEST(Hkdf, ReportsAKeyThatItCannotMake) {
  Vector too_long(255 * 32 + 1);
  EXPECT_THROW(hkdf(too_long, hex("0b"), {}, {}), Error);
}

}  // namespace
}  // namespace sluice::security
