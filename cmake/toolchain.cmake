# Language, warnings, sanitizers and where built files go.
option(SLUICE_WERROR "Treat compiler warnings as errors" OFF)
option(SLUICE_FUZZ "Build the libFuzzer targets; needs clang" OFF)
set(SLUICE_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)  # on a cluster, libraries often come from modules
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    $<$<BOOL:${SLUICE_WERROR}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  # Clang blames the caller for a deprecated call within libstdc++ 12's stable_sort. GCC still checks our own calls.
  add_compile_options(-Wno-deprecated-declarations)
endif()
if(CMAKE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC takes each file of a unity build for a header, where an anonymous namespace would be a mistake.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-subobject-linkage>)
endif()
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_compile_options(-mprfchw)  # prefetching for a write; the few processors without it ignore it
endif()
if(SLUICE_SANITIZE)
  add_compile_options(-fsanitize=${SLUICE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS SLUICE_CHECK_INVARIANTS)
  add_link_options(-fsanitize=${SLUICE_SANITIZE})
endif()

# A message crosses many small layers, so what users run is optimised across files when it is linked. Objects hold
# machine code as well, which tests link without that wait.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_BUILD_TYPE STREQUAL Release)
  set(SLUICE_LTO ON)
  add_link_options($<IF:$<BOOL:$<TARGET_PROPERTY:SLUICE_LINKS_WHOLE>>,-flto=auto,-fno-lto>)
endif()

# sluice_fast_path(TARGET): its code is on the way of every message.
function(sluice_fast_path target)
  if(SLUICE_LTO)
    target_compile_options(${target} PRIVATE -O3 -flto -ffat-lto-objects -fno-plt -falign-functions=32
      --param=inline-unit-growth=200 --param=large-function-growth=400 --param=max-inline-insns-auto=80)
  endif()
  sluice_link_whole(${target})
endfunction()

# sluice_link_whole(TARGET): optimises the fast path within it.
function(sluice_link_whole target)
  set_target_properties(${target} PROPERTIES SLUICE_LINKS_WHOLE ON)
endfunction()

# The build tree has the shape of an installed one, so each part finds the others the same way in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
