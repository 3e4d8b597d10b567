sluice_layer(driver
  SOURCES open.cpp options.cpp spec.cpp syntax.cpp
          bypass/kernel_neighbours.cpp bypass/udp_ports.cpp
          conf/conf_file.cpp conf/ports_conf.cpp conf/site_default.cpp
          host/background_thread.cpp host/fabric.cpp host/file_output.cpp host/interfaces.cpp host/kernel_routes.cpp
            host/privileges.cpp host/scheduling.cpp host/shared_region.cpp host/udp_socket.cpp host/unix_socket.cpp
          nic/client.cpp nic/lease.cpp
          shm/bootstrap_socket.cpp shm/peer_memory.cpp
          udp/receiver.cpp udp/sender.cpp udp/sockets.cpp udp/udp.cpp
          wrap/capture.cpp wrap/capture_file.cpp wrap/faults.cpp wrap/rails.cpp
  USES base
  LINKS ${CMAKE_DL_LIBS})
target_link_libraries(sluice_driver PUBLIC Threads::Threads)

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
  add_dependencies(sluice_modules sluice_${name})
  install(TARGETS sluice_${name} LIBRARY DESTINATION lib/sluice)
endfunction()

add_custom_target(sluice_modules)
foreach(name dpdk verbs xdp)
  string(TOUPPER ${name} part)
  set_property(SOURCE open.cpp APPEND PROPERTY COMPILE_DEFINITIONS SLUICE_HAS_${part}=${SLUICE_HAS_${part}})
  if(SLUICE_HAS_${part})
    add_subdirectory(${name})
  endif()
endforeach()
