find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)
sluice_layer(security SOURCES gcm_openssl.cpp handshake.cpp hkdf.cpp identity.cpp link_keys.cpp link_secrets.cpp
             packet_key.cpp
             USES wire LINKS OpenSSL::Crypto)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  find_library(IPSEC_MB IPSec_MB REQUIRED)
  target_sources(sluice_security PRIVATE gcm_ipsec_mb.cpp fused/avx2.cpp fused/avx512.cpp fused/gmac.cpp)
  target_link_libraries(sluice_security PRIVATE ${IPSEC_MB})
endif()
