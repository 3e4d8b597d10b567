sluice_test(api_test SOURCES api_test.cpp LINKS Sluice::sluice Threads::Threads)
sluice_test(settings_test SOURCES settings_test.cpp LINKS sluice_endpoint)
sluice_test(provider_test SOURCES provider_message_test.cpp provider_old_api_test.cpp provider_one_sided_test.cpp provider_test.cpp
  LINKS PkgConfig::LIBFABRIC Threads::Threads)
target_compile_definitions(provider_test PRIVATE SLUICE_PROVIDER_FOLDER="$<TARGET_FILE_DIR:sluice-fi>")
add_dependencies(provider_test sluice-fi)
set_source_files_properties(provider_message_test.cpp PROPERTIES COMPILE_OPTIONS -Wno-deprecated-declarations)  # poll sets, in libfabric 2
sluice_test(open_mpi_identity_test SOURCES open_mpi_identity_test.cpp LINKS sluice_proof)
sluice_test(mpich_tags_test SOURCES mpich_tags_test.cpp LINKS sluice_adapter)
sluice_test(net_test SOURCES net_test.cpp LINKS sluice_net)
sluice_test(driver_test
  SOURCES driver/conformance_test.cpp driver/dpdk_test.cpp driver/main.cpp driver/options_test.cpp driver/udp_test.cpp
          driver/unix_socket_test.cpp driver/wrappers_test.cpp driver/xdp_test.cpp
  LINKS sluice_nic)
add_dependencies(driver_test sluice_modules)
if(SLUICE_HAS_DPDK)
  # The DPDK module finds the model's functions before DPDK's own.
  sluice_test(model_nic_test SOURCES driver/model_nic.cpp driver/model_nic_test.cpp LINKS sluice_nic PkgConfig::DPDK ${CMAKE_DL_LIBS})
  set_target_properties(model_nic_test PROPERTIES ENABLE_EXPORTS ON)
  add_dependencies(model_nic_test sluice_modules)
endif()
sluice_test(stack_test SOURCES report_test.cpp shm_ring_test.cpp structures_test.cpp LINKS sluice_shm)
sluice_test(security_test SOURCES security/fused_test.cpp security/handshake_test.cpp security/link_keys_test.cpp security/primitives_test.cpp
  LINKS sluice_security)
sluice_test(transport_test
  SOURCES transport/congestion_test.cpp transport/lanes_test.cpp transport/link_test.cpp transport/path_test.cpp transport/receiver_test.cpp
          transport/recovery_test.cpp transport/replay_window_test.cpp
  LINKS sluice_transport test_support)
sluice_test(message_test
  SOURCES message/messages_test.cpp message/one_sided_test.cpp message/queues_test.cpp message/receives_test.cpp
          message/unscheduled_test.cpp
  LINKS sluice_message test_support)
sluice_test(crc32c_test SOURCES crc32c_test.cpp LINKS sluice_wire)
sluice_test(endpoint_test SOURCES endpoint_test.cpp LINKS sluice_endpoint)
sluice_test(nic_test SOURCES nic/crowding_test.cpp nic/daemon_test.cpp nic/switch_test.cpp LINKS sluice_nic)
add_dependencies(nic_test sluice_modules)
