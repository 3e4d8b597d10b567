sluice_layer(proof SOURCES identity.cpp USES wire)
target_compile_definitions(sluice_proof PRIVATE SLUICE_VERSION="${PROJECT_VERSION}")

# It links no MPI: it loads the job's own.
add_executable(sluice-check-repairs check_repairs.c)
target_compile_definitions(sluice-check-repairs PRIVATE _GNU_SOURCE)
target_link_libraries(sluice-check-repairs PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(sluice-check-repairs PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/sluice)
install(TARGETS sluice-check-repairs RUNTIME DESTINATION lib/sluice)
