# A project of its own: cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build
cmake_minimum_required(VERSION 3.25)
project(SluiceExamples CXX)

if(NOT TARGET Sluice::sluice)
  find_package(Sluice 0.1 REQUIRED)
endif()

foreach(name farm ring)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE Sluice::sluice)
endforeach()
