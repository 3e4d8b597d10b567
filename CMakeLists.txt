cmake_minimum_required(VERSION 3.25)
project(Sluice VERSION 0.1.2 LANGUAGES C CXX
        DESCRIPTION "MPI over ordinary Ethernet, on UDP sockets or kernel bypass")

include(cmake/toolchain.cmake)
include(cmake/layers.cmake)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
include(cmake/options.cmake)
include(cmake/mpi.cmake)

add_subdirectory(base)
add_subdirectory(driver)
add_subdirectory(stack)
add_subdirectory(api)
add_subdirectory(mpi_adapter)
add_subdirectory(pcap)
add_subdirectory(tools)
add_subdirectory(packaging)
add_subdirectory(examples/api EXCLUDE_FROM_ALL)

if(OPEN_MPI_FOUND)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()

include(CTest)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
