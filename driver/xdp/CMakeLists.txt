# A module, so that only a job that asks for xdp loads libbpf.
sluice_driver_module(xdp SOURCES filter.cpp queue.cpp socket.cpp xdp.cpp LINKS PkgConfig::BPF)

# The module looks for the filter beside itself. libbpf reads the maps' types from what -g adds.
set(filter ${PROJECT_BINARY_DIR}/lib/sluice/xdp_filter.bpf.o)
set(includes ${BPF_INCLUDE_DIRS} ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES})
list(TRANSFORM includes PREPEND -idirafter)
add_custom_command(OUTPUT ${filter} DEPENDS filter.bpf.c
  COMMAND ${CMAKE_COMMAND} -E make_directory ${PROJECT_BINARY_DIR}/lib/sluice
  COMMAND ${BPF_COMPILER} -target bpf -O2 -g -Wall ${includes} -c ${CMAKE_CURRENT_SOURCE_DIR}/filter.bpf.c -o ${filter})
add_custom_target(sluice_xdp_filter DEPENDS ${filter})
add_dependencies(sluice_xdp sluice_xdp_filter)
install(FILES ${filter} DESTINATION lib/sluice)
