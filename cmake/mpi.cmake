# Sluice itself needs no MPI. The example, the benchmarks and the tests are programs for Open MPI.
pkg_check_modules(OPEN_MPI IMPORTED_TARGET ompi-c)

# Open MPI's internal headers use a 16-byte compare-and-swap.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(OPEN_MPI_ATOMICS -mcx16)
endif()

# sluice_c_program([FOLDER/]NAME library...): builds NAME.c into the current folder of the build tree, not into bin/.
function(sluice_c_program path)
  get_filename_component(name ${path} NAME)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  string(MAKE_C_IDENTIFIER ${folder}_${name} target)
  add_executable(${target} ${path}.c)
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  target_link_libraries(${target} PRIVATE ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()
