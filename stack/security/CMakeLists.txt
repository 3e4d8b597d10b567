find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)
sluice_layer(security SOURCES gcm_openssl.cpp handshake.cpp hkdf.cpp identity.cpp link_keys.cpp link_secrets.cpp
             packet_key.cpp
             USES wire LINKS OpenSSL::Crypto)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_sources(sluice_security PRIVATE fused/avx2.cpp fused/avx512.cpp fused/gmac.cpp)
  # It compiles kernel.hpp for other instructions than avx2.cpp does.
  set_source_files_properties(fused/avx512.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()
if(SLUICE_HAS_IPSEC_MB)
  # Its header is too large for every user of a key to read, and each release has another size.
  include(CheckTypeSize)
  set(CMAKE_EXTRA_INCLUDE_FILES intel-ipsec-mb.h)
  set(CMAKE_REQUIRED_INCLUDES ${IPSEC_MB_INCLUDE_DIR})
  unset(HAVE_GCM_KEY_SIZE CACHE)
  check_type_size("struct gcm_key_data" GCM_KEY_SIZE)
  target_sources(sluice_security PRIVATE gcm_ipsec_mb.cpp)
  target_compile_definitions(sluice_security PUBLIC SLUICE_IPSEC_MB_KEY_SIZE=${GCM_KEY_SIZE})
  target_include_directories(sluice_security SYSTEM PRIVATE ${IPSEC_MB_INCLUDE_DIR})
  target_link_libraries(sluice_security PRIVATE ${IPSEC_MB})
endif()
