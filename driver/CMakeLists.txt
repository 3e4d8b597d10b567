sluice_layer(driver
  SOURCES capture.cpp capture_file.cpp faults.cpp interfaces.cpp kernel_neighbours.cpp privileges.cpp open.cpp options.cpp ports_conf.cpp spec.cpp syntax.cpp
          shared_region.cpp shm/meeting_place.cpp shm/peer_memory.cpp udp.cpp udp_socket.cpp unix_socket.cpp
  USES base
  LINKS ${CMAKE_DL_LIBS})
target_sources(sluice_driver PRIVATE nic/client.cpp)

add_subdirectory(dpdk)
