foreach(layer net wire security transport message core endpoint)
  add_subdirectory(${layer})
endforeach()
