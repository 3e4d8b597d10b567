sluice_layer(driver
  SOURCES capture.cpp capture_file.cpp faults.cpp file_output.cpp interfaces.cpp kernel_neighbours.cpp nic/client.cpp
          open.cpp options.cpp ports_conf.cpp privileges.cpp shared_region.cpp shm/meeting_place.cpp shm/peer_memory.cpp
          spec.cpp syntax.cpp udp.cpp udp_socket.cpp unix_socket.cpp
  USES base
  LINKS ${CMAKE_DL_LIBS})

# sluice_driver_module(NAME SOURCES file... LINKS library...): lib/sluice/libsluice-NAME.so, as in module.hpp.
function(sluice_driver_module name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;LINKS")
  add_library(sluice_${name} MODULE ${ARG_SOURCES})
  target_link_libraries(sluice_${name} PRIVATE sluice_driver ${ARG_LINKS})
  sluice_fast_path(sluice_${name})
  target_link_options(sluice_${name} PRIVATE LINKER:--exclude-libs,ALL)
  set_target_properties(sluice_${name} PROPERTIES
    OUTPUT_NAME sluice-${name}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/sluice)
  install(TARGETS sluice_${name} LIBRARY DESTINATION lib/sluice)
endfunction()

add_subdirectory(dpdk)
add_subdirectory(verbs)
