# sluice_layer(NAME SOURCES file... [USES layer...] [LINKS library...])
#
# Makes the static library sluice_NAME from the current folder. A layer can include its own headers and those of
# the layers it uses, and no others: its include path holds a link to its own folder, never the project's root.
function(sluice_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;USES;LINKS")
  add_library(sluice_${name} STATIC ${ARG_SOURCES})
  sluice_own_headers(sluice_${name} PUBLIC)
  list(TRANSFORM ARG_USES PREPEND sluice_)
  target_link_libraries(sluice_${name} PUBLIC ${ARG_USES} PRIVATE ${ARG_LINKS})
endfunction()

# Lets TARGET include the current folder's headers by their path from the project's root.
function(sluice_own_headers target scope)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  string(REPLACE "/" "-" view ${folder})
  set(view ${PROJECT_BINARY_DIR}/layers/${view})
  get_filename_component(parent ${view}/${folder} DIRECTORY)
  file(MAKE_DIRECTORY ${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${view}/${folder} SYMBOLIC)
  target_include_directories(${target} ${scope} ${view})
endfunction()
